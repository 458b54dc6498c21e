import { capture } from "./capture";

/** Seconds of audio in one message. */
export const FRAME = 0.06;
/** The Q of each stage of a sixth-order Butterworth filter, in decibels as Web Audio wants it. */
const STAGES = [-5.72, -3.01, 5.72];

const PROBLEMS: Record<string, string> = {
  NotAllowedError:
    "The microphone was refused. Allow it in the browser's settings for this site, then click Start.",
  NotFoundError: "No microphone was found. Connect one, then click Start.",
  NotReadableError: "The microphone could not be opened. Another program may be using it.",
};

/** The open microphone, with the browser's echo cancellation. */
export class Microphone {
  // At the device's own rate, since Firefox connects a microphone to no other.
  readonly #context = new AudioContext();
  #streaming = false;

  private constructor(private readonly stream: MediaStream) {}

  /** Throws an error whose message is for the user. `onLost` hears of it being unplugged or taken away. */
  static async open(onLost: () => void): Promise<Microphone> {
    if (!isSecureContext || !navigator.mediaDevices) {
      throw new Error(
        "This page is not secure, so the browser allows no microphone. Open it by https:// or on localhost.",
      );
    }
    const audio = { echoCancellation: true, noiseSuppression: true, autoGainControl: true, channelCount: 1 };
    const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error: DOMException) => {
      throw new Error(PROBLEMS[error.name] ?? `The microphone could not be opened (${error.message}).`);
    });
    for (const track of stream.getTracks()) track.onended = onLost;
    return new Microphone(stream);
  }

  /** Muted, it goes on giving frames, of silence: that is how a model knows that the user has finished. */
  get muted(): boolean {
    return this.stream.getTracks().every((track) => !track.enabled);
  }

  set muted(muted: boolean) {
    for (const track of this.stream.getTracks()) track.enabled = !muted;
  }

  async record(rate: number, onFrame: (frame: Int16Array<ArrayBuffer>) => void): Promise<void> {
    if (this.#streaming) return;
    this.#streaming = true;
    const context = this.#context;
    const url = URL.createObjectURL(
      new Blob([`(${capture})(${rate}, ${FRAME})`], { type: "text/javascript" }),
    );
    await context.audioWorklet.addModule(url).finally(() => URL.revokeObjectURL(url));
    if (!this.#streaming) return;
    const options = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" } as const;
    const worklet = new AudioWorkletNode(context, "nbtools-capture", options);
    worklet.port.onmessage = ({ data }) => this.#streaming && onFrame(data);
    let source: AudioNode = context.createMediaStreamSource(this.stream);
    // What the model's rate cannot carry would fold back into speech as noise.
    for (const Q of rate < context.sampleRate ? STAGES : []) {
      source = source.connect(new BiquadFilterNode(context, { type: "lowpass", frequency: rate * 0.43, Q }));
    }
    source.connect(worklet);
    await context.resume();
  }

  close(): void {
    this.#streaming = false;
    for (const track of this.stream.getTracks()) track.stop();
    void this.#context.close();
  }
}
