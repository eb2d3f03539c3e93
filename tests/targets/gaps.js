// As gaps.c, in JavaScript. It lets the event loop run now and then, to notice SIGTERM.
const DEPTH = 30, SHORTEST_GAP = 0.005, WARM_UP = 500, TURN = 100; // in milliseconds
let pauses = [];

function voluntarySwitches() {
    return /^voluntary.*/m.exec(require("fs").readFileSync("/proc/thread-self/status", "latin1"))[0];
}

function watchClock(length) {
    let switches = voluntarySwitches();
    for (let before = performance.now(), end = before + length; before < end;) {
        let now = performance.now();
        if (now - before > SHORTEST_GAP) {
            const earlier = switches;
            switches = voluntarySwitches();
            if (switches !== earlier) {
                pauses.push(now - before);
            }
            now = performance.now();
        }
        before = now;
    }
}

function nest(levels, length) {
    return levels > 1 ? nest(levels - 1, length) : watchClock(length);
}

process.on("SIGTERM", () => {
    console.log(pauses.map((pause) => Math.round(pause * 1e6)).join("\n"));
    process.exit(0);
});
nest(DEPTH, WARM_UP);
pauses = [];
console.log("ready");
setInterval(() => nest(DEPTH, TURN), 0);
