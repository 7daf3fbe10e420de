// Preloaded into the engine's thread. It records syncs, and fails as the files in TEST_DISK say.

const fs = require("node:fs");
const { join } = require("node:path");

const control = (name) => join(process.env.TEST_DISK, name);
const { openSync, writeSync, fdatasyncSync } = fs;
const paths = new Map();

function failIf(name, code) {
  if (fs.existsSync(control(name))) throw Object.assign(new Error(name), { code });
}

fs.openSync = (path, ...rest) => {
  const file = openSync(path, ...rest);
  paths.set(file, path);
  return file;
};
fs.writeSync = (file, ...rest) => {
  if (fs.existsSync(control("crash"))) process.exit(9);
  failIf("full", "ENOSPC");
  return writeSync(file, ...rest);
};
const record = openSync(control("synced"), "a");
fs.fdatasyncSync = (file) => {
  failIf("unsyncable", "EIO");
  fdatasyncSync(file);
  writeSync(record, `${paths.get(file)}\n`);
};
