// Lets fast-check's scheduler order steps that do real I/O.

/** The scheduler picks when `work` starts, and picks nothing else until it has ended, so a seed repeats its order. */
export function step(scheduler, label, work) {
  scheduler.schedule(Promise.resolve(), label, undefined, async (trigger) => {
    await trigger();
    await work();
  });
}

export function deferred() {
  const made = {};
  made.promise = new Promise((resolve) => Object.assign(made, { resolve }));
  return made;
}

/** A command for `fc.commands`, which prints as its name and fields. */
export const command =
  (name, run, check = () => true) =>
  (fields) => ({
    check,
    run: (model, real) => run(model, real, fields),
    toString: () => `${name}(${JSON.stringify(fields)})`,
  });
