// Reusable working space. Large arrays made for each query would set off full garbage collections.

export class Scratch {
  #values = new Float32Array(0);

  /** Valid until the next call, so it must not be held across an `await`. */
  zeros(length: number): Float32Array {
    if (length > this.#values.length) this.#values = new Float32Array(2 * length);
    return this.#values.subarray(0, length).fill(0);
  }
}
