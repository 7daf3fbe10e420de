// How commands are told to stop.

/** `npm` and `npx` pass on the Ctrl-C that the terminal has sent already. */
const ECHO_MS = 500;

/** Resolves at the first SIGINT or SIGTERM. A later one ends the process at once, as usual. */
export function interrupted(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    const stop = (signal: NodeJS.Signals): void => {
      setTimeout(() => process.off("SIGINT", stop).off("SIGTERM", stop), ECHO_MS).unref();
      resolve(signal);
    };
    process.on("SIGINT", stop).on("SIGTERM", stop);
  });
}

/** Aborts on a signal, or when the output is closed, as by `head`. */
export function whileWatched(): AbortController {
  const stop = new AbortController();
  void interrupted().then(() => stop.abort());
  process.stdout.on("error", () => stop.abort());
  return stop;
}
