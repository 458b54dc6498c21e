/** Seconds by which a reply's first sound is put off, so that a late message leaves no gap in it. */
const LEAD = 0.12;

/** Plays the agent's replies in order: its own audio, or its text through the browser's speech synthesis. */
export class Speakers {
  #context: AudioContext | undefined;
  readonly #sources = new Set<AudioBufferSourceNode>();
  readonly #utterances = new Set<SpeechSynthesisUtterance>();
  /** The sample at which all that has been scheduled ends. */
  #end = 0;
  #latest = 0;
  #cutThrough = -1;
  #held = false;

  constructor(
    private readonly onChange: () => void,
    private readonly onVoiceless: () => void,
  ) {}

  get playing(): boolean {
    return this.#sources.size + this.#utterances.size > 0;
  }

  play(pcm: DataView, rate: number, reply: number): void {
    if (!this.#accept(reply)) return;
    // At the model's rate the pieces join exactly, and the browser resamples the whole.
    this.#context ??= new AudioContext({ sampleRate: rate });
    const context = this.#context;
    const buffer = context.createBuffer(1, pcm.byteLength / 2, rate);
    const samples = buffer.getChannelData(0);
    for (let at = 0; at < samples.length; at++) samples[at] = pcm.getInt16(2 * at, true) / 32768;
    const source = new AudioBufferSourceNode(context, { buffer });
    source.connect(context.destination);
    source.onended = () => this.#sources.delete(source) && this.onChange();
    if (this.#end <= context.currentTime * rate) this.#end = Math.ceil((context.currentTime + LEAD) * rate);
    source.start(this.#end / rate);
    this.#end += samples.length;
    this.#sources.add(source);
    if (this.#held) void context.suspend();
    this.onChange();
  }

  say(text: string, reply: number): void {
    if (!this.#accept(reply)) return;
    if (!globalThis.speechSynthesis) {
      this.onVoiceless();
      return;
    }
    // Chrome falls silent in the middle of a long utterance.
    for (const sentence of text.split(/\n+|(?<=[.!?])\s+/)) {
      const utterance = new SpeechSynthesisUtterance(sentence);
      utterance.lang = "en";
      utterance.onend = () => this.#utterances.delete(utterance) && this.onChange();
      utterance.onerror = ({ error }) => {
        if (this.#utterances.delete(utterance) && !/canceled|interrupted/.test(error)) this.onVoiceless();
      };
      this.#utterances.add(utterance);
      speechSynthesis.speak(utterance);
    }
    this.onChange();
  }

  /** Fall silent, but keep the rest for when the sound turns out not to be speech. */
  hold(held: boolean): void {
    if (held === this.#held) return;
    this.#held = held;
    void (held ? this.#context?.suspend() : this.#context?.resume());
  }

  /** Drop all of the replies up to this one, also what is still on its way. Returns that number. */
  cut(through = this.#latest): number {
    this.#cutThrough = Math.max(this.#cutThrough, through);
    for (const source of this.#sources) source.stop();
    this.#sources.clear();
    this.#end = 0;
    if (this.#utterances.size > 0) speechSynthesis.cancel();
    this.#utterances.clear();
    this.onChange();
    return through;
  }

  close(): void {
    this.cut();
    void this.#context?.close();
    this.#context = undefined;
  }

  #accept(reply: number): boolean {
    this.#latest = reply;
    return reply > this.#cutThrough;
  }
}
