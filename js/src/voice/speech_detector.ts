import { FRAME } from "./microphone";

/** The least loudness that counts as speech, of 1, and how far speech stands above the room's noise. */
const QUIETEST = 0.02;
const CONTRAST = 3;
/** Seconds of quiet that end an utterance, and of the past in which the room's noise is looked for. */
const GAP = 0.36;
const MEMORY = 4;

/** Tells from the microphone's frames whether the user is speaking. */
export class SpeechDetector {
  /** The last frame's loudness, from 0 to 1. */
  level = 0;
  /** Seconds of sound in the utterance that is under way; 0 between utterances. */
  spoken = 0;
  #quiet = 0;
  readonly #levels: number[] = [0];

  measure(frame: Int16Array): void {
    this.level = Math.sqrt(frame.reduce((sum, sample) => sum + sample * sample, 0) / frame.length) / 32768;
    if (this.#levels.push(this.level) > MEMORY / FRAME) this.#levels.shift();
    const loud = this.level > Math.max(QUIETEST, CONTRAST * Math.min(...this.#levels));
    this.#quiet = loud ? 0 : this.#quiet + FRAME;
    if (loud) this.spoken += FRAME;
    else if (this.#quiet >= GAP) this.spoken = 0;
  }
}
