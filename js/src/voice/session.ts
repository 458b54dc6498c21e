import { AudioSender } from "./audio_sender";
import { Link } from "./link";
import { Microphone } from "./microphone";
import { type FromKernel, type Model, newToken, type State } from "./protocol";
import { Speakers } from "./speakers";
import { SpeechDetector } from "./speech_detector";

/** Seconds of sound from the user that pause the reply, and that end it. A cough only pauses it. */
const HOLD_AFTER = 0.1;
const CUT_AFTER = 0.4;
/** Milliseconds between reports while no microphone carries them, and that the panel may be off the page. */
const BEAT = 300;
const ABSENCE = 2000;

/** This page's part in the conversation. All views of one panel share it. */
export class VoiceSession {
  readonly views = new Map<HTMLElement, () => void>();
  readonly link: Link;
  microphone: Microphone | undefined;
  speakers: Speakers | undefined;
  detector = new SpeechDetector();
  /** Whether the browser is being asked for the microphone. */
  asking = false;
  /** What went wrong on this side. */
  problem = "";
  /** Set from Start to Stop. The kernel repeats it once it has accepted this page. */
  #token = "";
  #accepted = false;
  #stops = 0;
  #beat: number | undefined;
  #seenAt = 0;
  #dead = false;
  #sender: AudioSender | undefined;

  constructor(
    private readonly model: Model,
    signal: AbortSignal,
  ) {
    this.link = new Link(model);
    this.link.probe();
    model.on("change:_address", () => this.link.probe());
    model.on("change:_state", () => this.#follow());
    model.on("msg:custom", (message, buffers) => this.#receive(message, buffers?.[0]));
    addEventListener("pagehide", () => this.#token && this.stop(), { signal });

    const kernel = model.widget_manager.kernel;
    const die = () => {
      this.#dead = true;
      this.#hangUp();
    };
    const onStatus = () => /restarting|terminating|dead/.test(kernel?.status ?? "") && die();
    kernel?.statusChanged?.connect(onStatus);
    kernel?.disposed?.connect(die);
    signal.addEventListener("abort", () => {
      kernel?.statusChanged?.disconnect(onStatus);
      kernel?.disposed?.disconnect(die);
      die();
    });
  }

  get state(): State {
    return this.model.get("_state");
  }

  /** Whether this page has asked to join, and whether the kernel has yet to answer that. */
  get joined(): boolean {
    return this.#token !== "";
  }

  get pending(): boolean {
    return this.joined && !this.#accepted;
  }

  /** Open the microphone first: nothing is connected, or paid for, if it is refused. */
  async start(): Promise<void> {
    if (this.asking || this.microphone) return;
    this.problem = "";
    if (!this.state.typed_only) {
      const stops = this.#stops;
      this.asking = true;
      this.#draw();
      try {
        const microphone = await Microphone.open(() => this.#fail("The microphone was disconnected."));
        if (stops === this.#stops) this.microphone = microphone;
        else microphone.close();
      } catch (error) {
        this.#report(`${(error as Error).message} You can still type.`);
      }
      this.asking = false;
      this.#draw();
      if (!this.microphone) return;
    }
    this.join();
  }

  /** Make this page the one that plays replies, and connect if need be. A typed prompt does this too. */
  join(): void {
    if (!this.#token && !this.#dead) {
      this.#token = newToken();
      this.#seenAt = performance.now();
      this.speakers = new Speakers(
        () => this.#draw(),
        () => this.#report("This browser has no voice for speech synthesis, so replies are only written."),
      );
      this.#sender = new AudioSender((pcm, receipt) => {
        const sounding = this.detector.spoken > 0 || !!this.speakers?.playing;
        this.link.send({ page: this.#token, sounding, receipt }, [pcm]);
      });
      this.link.choose();
      this.link.send({ start: this.#token });
      this.#beat = setInterval(() => this.#onBeat(), BEAT);
    }
    this.#follow();
  }

  stop(): void {
    if (!this.#token) this.link.choose();
    this.#hangUp();
    if (!this.#dead) this.link.send({ stop: true });
  }

  toggleMute(): void {
    if (this.microphone) this.microphone.muted = !this.microphone.muted;
    this.#draw();
  }

  #follow(): void {
    const { page, rate } = this.state;
    if (this.#token && page === this.#token) {
      this.#accepted = true;
      const microphone = this.microphone;
      if (rate) {
        microphone
          ?.record(rate, (frame) => this.#onFrame(frame))
          .catch((error) => this.microphone === microphone && this.#fail(`Recording failed (${error}).`));
      }
    } else if (this.#accepted) {
      this.#hangUp();
    }
    this.#draw();
  }

  #receive(message: FromKernel, pcm: DataView | undefined): void {
    if ("play" in message && pcm) this.speakers?.play(pcm, message.play, message.reply);
    else if ("say" in message) this.speakers?.say(message.say, message.reply);
    else if ("cut" in message) this.speakers?.cut(message.cut);
    else if ("receipt" in message) this.#sender?.received();
  }

  #onFrame(frame: Int16Array<ArrayBuffer>): void {
    const { detector, speakers } = this;
    const before = detector.spoken;
    detector.measure(frame);
    speakers?.hold(detector.spoken >= HOLD_AFTER);
    // Cut once for each utterance, since later audio may be the answer to it.
    if (speakers?.playing && before < CUT_AFTER && detector.spoken >= CUT_AFTER) {
      this.link.send({ page: this.#token, cut: speakers.cut() });
    }
    this.#sender?.add(frame.buffer);
    this.#draw();
  }

  #onBeat(): void {
    const now = performance.now();
    if ([...this.views.keys()].some((view) => view.isConnected)) this.#seenAt = now;
    // With its output cleared, nothing would show that the microphone is open, or could close it.
    if (now - this.#seenAt > ABSENCE) this.stop();
    else if (!this.microphone && this.speakers?.playing)
      this.link.send({ page: this.#token, sounding: true });
  }

  #fail(problem: string): void {
    this.stop();
    this.#report(problem);
  }

  #report(problem: string): void {
    if (problem !== this.problem) this.link.send({ problem });
    this.problem = problem;
    this.#draw();
  }

  #hangUp(): void {
    clearInterval(this.#beat);
    this.microphone?.close();
    this.speakers?.close();
    this.microphone = this.speakers = undefined;
    this.detector = new SpeechDetector();
    this.#token = "";
    this.#accepted = false;
    this.#stops++;
    this.#draw();
  }

  #draw(): void {
    for (const draw of this.views.values()) draw();
  }
}
