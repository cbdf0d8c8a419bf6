// node run-wasm.mjs MODULE: calls its `start`, with as much of libc as the loader and portable.c need.
import { readFileSync } from "node:fs";

const PAGE = 65536;
const output = [];

// Each block has new pages, which are zeroed.
const malloc = (size) => instance.exports.memory.grow(Math.ceil(size / PAGE) || 1) * PAGE;

const env = {
  malloc,
  calloc: (count, size) => malloc(count * size),
  free() {},
  putchar: (byte) => output.push(byte),
  abort() {
    throw new Error("abort");
  },
  exit(status) {
    if (status) throw new Error(`exit(${status})`);
    process.stdout.write(Buffer.from(output));
  },
};
const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]), { env });
instance.exports.start();
