// The AudioWorklet. It is loaded from this function's own source text, so it can use nothing from outside.
declare const sampleRate: number;
declare const AudioWorkletProcessor: new () => { port: MessagePort };
declare function registerProcessor(name: string, processor: unknown): void;

/** Resamples to `rate`, and posts 16-bit frames of `seconds` each. */
export function capture(rate: number, seconds: number): void {
  const step = sampleRate / rate;
  const length = Math.round(rate * seconds);
  let frame = new Int16Array(length);
  let filled = 0;
  let previous = 0;
  /** Where the next sample out lies, between the previous sample in (0) and the next (1). */
  let position = 1;

  registerProcessor(
    "nbtools-capture",
    class extends AudioWorkletProcessor {
      process(inputs: Float32Array[][]): boolean {
        for (const sample of inputs[0]?.[0] ?? []) {
          for (; position <= 1; position += step) {
            const value = previous + (sample - previous) * position;
            frame[filled++] = Math.round(Math.max(-1, Math.min(1, value)) * 32767);
            if (filled < length) continue;
            this.port.postMessage(frame, [frame.buffer]);
            frame = new Int16Array(length);
            filled = 0;
          }
          position -= 1;
          previous = sample;
        }
        return true;
      }
    },
  );
}
