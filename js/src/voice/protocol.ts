// What crosses the wire. The other side is nbtools/voice/panel.py and speaker.py.
import type { WidgetManager } from "../protocol";

export interface State {
  phase: "stopped" | "connecting" | "connected" | "reconnecting" | "stopping";
  error: string;
  /** The token of the page that has the microphone and the speakers. */
  page: string;
  /** Samples a second that the model takes; 0 until that is known, or if it takes none. */
  rate: number;
  typed_only: boolean;
  model: string;
  results_wait: boolean;
}

/** `play` is a sample rate, and comes with 16-bit mono PCM. Replies are numbered in order. */
export type FromKernel =
  | { receipt: true }
  | { hello: true }
  | { play: number; reply: number }
  | { say: string; reply: number }
  | { cut: number };

/** `sounding` says whether anyone is speaking, and comes with the microphone's PCM if that is open. */
export type ToKernel =
  | { hello: true }
  | { start: string }
  | { stop: true }
  | { problem: string }
  | { page: string; sounding: boolean; receipt?: boolean }
  | { page: string; cut: number };

export type Kernel = NonNullable<WidgetManager["kernel"]> & {
  clientId: string;
  username: string;
  sendControlMessage?(message: object, expectReply: boolean, disposeOnDone: boolean): { dispose(): void };
};

export interface Model {
  get(name: "_state"): State;
  get(name: "_address"): string;
  on(event: "msg:custom", listener: (message: FromKernel, buffers?: DataView[]) => void): void;
  on(event: "change:_state" | "change:_address", listener: () => void): void;
  send(message: ToKernel, callbacks: undefined, buffers: ArrayBuffer[]): void;
  widget_manager: { kernel?: Kernel | null };
}

export function newToken(): string {
  return Math.random().toString(36).slice(2);
}
