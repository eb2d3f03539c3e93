// scenes.js NAME: says "ready" from inside a scene, which never ends.
const fs = require("fs");
const vm = require("vm");
const { Worker, isMainThread } = require("worker_threads");
const zlib = require("zlib");

function sayReady() {
    fs.writeSync(1, "ready\n");
}

// Writes V8's own account of the stack first: each function's name, script and first line.
function block() {
    Error.stackTraceLimit = Infinity;
    Error.prepareStackTrace = (error, calls) => calls;
    const lines = new Error().stack
        .filter((call) => !call.isAsync())
        .map((call) => `${call.getFileName() ?? ""}:${call.getEnclosingLineNumber() ?? 0}\n`);
    fs.writeFileSync("stack.txt", lines.join(""));
    sayReady();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}

class Cart {
    constructor(next) {
        this.sum = this.total(next);
    }

    total(next) {
        return [1].map((item) => item + next());
    }
}

const shop = {};
shop.checkOut = function (next) {
    return new Cart(next);
};

function größe名(depth, next) {
    return depth ? größe名(depth - 1, next) + 1 : next();
}

function* generate(next) {
    yield next();
}

async function shapes() {
    await null;
    const names = Array.from({ length: 100 }, (_, i) => `v${i}`);
    const crowded = vm.runInThisContext(
        `\n(function crowded(next) { let ${names}; next(() => [${names}]); })`,
        { filename: "made.js", lineOffset: 40 });
    crowded(() => shop.checkOut(() => größe名(50, () => generate(block).next())));
}

// Red and blue take turns, each time as new code, so they are interpreted, compiled, deoptimised and
// collected again and again.
const red = `(function red(value) {
    function r2(item) { return { kept: [item, item + 1] }; }
    function r1(item) { let sum = 0; for (let i = 0; i < 20; i++) sum += r2(item + i).kept[1]; return sum; }
    return r1(value % 50021 ? value : 0.5) % 1000003 | 0;
})`;
const blue = `(function blue(value) {
    const b3 = (item) => item * 31 % 1009;
    const b2 = (item, depth) => depth ? b2(item + 1, depth - 1) + 1 : b3(item);
    function fail(item) { if (item % 97 === 0) throw item; return 1; }
    function b1(item) { try { return fail(item); } catch { return b2(item, 6); } }
    return b1(value) + b2(value, 3) + value | 0;
})`;

function batch(work, value) {
    for (let i = 0; i < 1000; i++) {
        value = work(value + i) & 0xffffff;
    }
    return value;
}

function reload(round) {
    return vm.runInThisContext(`${round % 2 ? red : blue} // ${round}`, `round${round % 2}.js`);
}

function load() {
    sayReady();
    for (let round = 0, value = 0; ; round++) {
        const work = reload(round);
        for (const end = Date.now() + 100; Date.now() < end;) {
            value = batch(work, value);
        }
    }
}

function validate(text) {
    return /^(a+)+$/.test(text);
}

function regex() {
    validate("aaa!"); // it is compiled at its second use
    validate("aaa!");
    sayReady();
    validate(`${"a".repeat(60)}!`);
}

function pack() {
    const data = require("crypto").randomBytes(1 << 18);
    sayReady();
    for (;;) {
        zlib.deflateSync(data);
    }
}

// A function that loops for good, exported as "f".
function assembly() {
    const bytes = Buffer.from("0061736d0100000001040160000003020100070501016600000a0901070003400c000b0b", "hex");
    const { f } = new WebAssembly.Instance(new WebAssembly.Module(bytes)).exports;
    sayReady();
    f();
}

function shell() {
    require("child_process").execSync("echo ready; sleep 100", { stdio: "inherit" });
}

function crunch() {
    sayReady();
    for (let value = 0; ; value = batch(Math.abs, value));
}

const scenes = {
    shapes,
    load,
    regex,
    pack,
    assembly,
    shell,
    worker: () => new Worker(__filename),
    idle: () => require("http").createServer().listen(0, "127.0.0.1", sayReady),
};
(isMainThread ? scenes[process.argv[2]] : crunch)();
