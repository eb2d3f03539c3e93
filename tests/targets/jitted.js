// Keeps Node busy in compiled JavaScript, or blocked under it, until it is killed.
const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));

function compute() {
    const rows = Array.from({ length: 2000 }, (_, i) => ({ id: i, text: `row ${(i * 7919) % 2003}` }));
    rows.sort((a, b) => (a.text < b.text ? -1 : 1));
    return JSON.parse(JSON.stringify(rows)).filter((row) => /7$/.test(row.text)).length + fibonacci(25);
}

function block() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

function repeat() {
    (process.argv[2] === "block" ? block : compute)();
    setImmediate(repeat);
}

console.log("ready");
repeat();
