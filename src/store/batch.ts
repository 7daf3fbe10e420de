// Turns many small queries into few: those that arrive while one is running share the next.

const MAX_BATCH = 500;

interface Waiting<I, O> {
  input: I;
  resolve(output: O): void;
  reject(error: unknown): void;
}

/** `query` answers with one output for each input, in order. */
export function batched<I, O>(query: (inputs: I[]) => Promise<O[]>): (input: I) => Promise<O> {
  const queue: Waiting<I, O>[] = [];
  let running = false;

  async function drain(): Promise<void> {
    while (queue.length > 0) {
      const batch = queue.splice(0, MAX_BATCH);
      try {
        const outputs = await query(batch.map(({ input }) => input));
        for (const [index, { resolve }] of batch.entries()) resolve(outputs[index] as O);
      } catch (error) {
        // Those behind would each wait out the same timeout.
        for (const { reject } of [...batch, ...queue.splice(0)]) reject(error);
      }
    }
    running = false;
  }

  return (input) =>
    new Promise((resolve, reject) => {
      queue.push({ input, resolve, reject });
      if (!running) setImmediate(drain);
      running = true;
    });
}
