import { FRAME } from "./microphone";

/** In frames: how often a receipt is asked for, when one is late, and the most that go in one message. */
const EVERY = Math.round(0.3 / FRAME);
const LATE = Math.round(0.24 / FRAME);
const MOST = Math.round(0.6 / FRAME);
/** A receipt that has not come after this many frames may have been dropped. */
const LOST = Math.round(5 / FRAME);

/** Sends each frame as it comes, but joins them while the kernel lags, as it does beside busy threads. */
export class AudioSender {
  #frames: ArrayBuffer[] = [];
  #sinceAsked = 0;
  #owed = false;

  constructor(private readonly send: (pcm: ArrayBuffer, receipt: boolean) => void) {}

  add(frame: ArrayBuffer): void {
    this.#frames.push(frame);
    this.#sinceAsked++;
    if (this.#owed && this.#sinceAsked > LATE && this.#frames.length < MOST) return;
    const receipt = this.#sinceAsked >= (this.#owed ? LOST : EVERY);
    if (receipt) [this.#owed, this.#sinceAsked] = [true, 0];
    const pcm = new Uint8Array(this.#frames.length * frame.byteLength);
    for (const [place, part] of this.#frames.splice(0).entries()) {
      pcm.set(new Uint8Array(part), place * frame.byteLength);
    }
    this.send(pcm.buffer, receipt);
  }

  received(): void {
    this.#owed = false;
  }
}
