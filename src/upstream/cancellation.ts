// A stand-in for AbortController, which costs several microseconds to make and to listen to.

export class Cancellation {
  #reason: Error | undefined;
  #listeners: ((reason: Error) => void)[] = [];

  get reason(): Error | undefined {
    return this.#reason;
  }

  /** The first reason stands. */
  cancel(reason: Error): void {
    if (this.#reason) return;
    this.#reason = reason;
    for (const listener of this.#listeners.splice(0)) listener(reason);
  }

  /** Calls the listener at once if already cancelled. Returns the function that unsubscribes it. */
  onCancel(listener: (reason: Error) => void): () => void {
    if (this.#reason) listener(this.#reason);
    else this.#listeners.push(listener);
    return () => {
      const at = this.#listeners.indexOf(listener);
      if (at !== -1) this.#listeners.splice(at, 1);
    };
  }

  /** Settles as the promise does, or rejects with the reason if that comes first. */
  race<T>(promise: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      promise.then(resolve, reject).finally(this.onCancel(reject));
    });
  }
}
