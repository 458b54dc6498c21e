import { sendOnControlChannel } from "../control_channel";
import type { Model, ToKernel } from "./protocol";

/** The route to the kernel: its control channel, which a blocking cell leaves open, or else the widget's. */
export class Link {
  #answered = false;
  /** Whether messages arrive while a cell blocks. */
  direct = false;

  constructor(private readonly model: Model) {
    model.on("msg:custom", (message) => {
      this.#answered ||= "hello" in message;
    });
  }

  /** Find out whether the control channel works: a server or a front end may not pass our messages on. */
  probe(): void {
    if (!this.#answered && this.model.get("_address")) this.#sendDirect({ hello: true }, []);
  }

  /** The route changes only between conversations, so that no message overtakes another. */
  choose(): void {
    this.direct = this.#answered;
  }

  send(message: ToKernel, buffers: ArrayBuffer[] = []): void {
    if (this.direct) this.#sendDirect(message, buffers);
    else this.model.send(message, undefined, buffers);
  }

  #sendDirect(message: ToKernel, buffers: ArrayBuffer[]): void {
    sendOnControlChannel(this.model.widget_manager.kernel, this.model.get("_address"), message, buffers);
  }
}
