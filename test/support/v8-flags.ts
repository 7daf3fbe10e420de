// V8's flags for the processes of a test run. By default, a quarter of their time goes to optimising code that they
// never run for long enough to gain by it. With these, only code that stays hot is optimised.

export const V8_FLAGS = [
  "--wasm-tiering-budget=1000000000",
  "--min-semi-space-size=16",
  // Later releases refuse this flag, and have a cheaper compiler.
  ...(process.versions.node.startsWith("20.") ? ["--interrupt-budget=4000000"] : []),
];
