// Sent with every view, so it only fetches the real script from the one widget that holds it.
import type { FromKernel, Model } from "./protocol";

type Script = typeof import("./views");
const page = globalThis as { nbtoolsScripts?: Record<string, Promise<Script>> };

async function load(model: Model): Promise<Script> {
  const holder = await model.widget_manager.get_model(model.get("_script"));
  return import(URL.createObjectURL(new Blob([holder.get("source")], { type: "text/javascript" })));
}

export default () => {
  let view: Promise<InstanceType<Script["View"]>>;
  return {
    // Not async: anywidget gives this two seconds.
    initialize({ model, signal }: { model: Model; signal: AbortSignal }) {
      const early: FromKernel[] = [];
      const keep = (message: FromKernel) => early.push(message);
      model.on("msg:custom", keep);
      page.nbtoolsScripts ??= {};
      const script = page.nbtoolsScripts[model.get("_script")] ?? load(model);
      page.nbtoolsScripts[model.get("_script")] = script;
      view = script.then(({ View }) => {
        model.off("msg:custom", keep);
        return new View(model, early, signal);
      });
    },
    async render({ el }: { el: HTMLElement }) {
      (await view).render(el);
    },
  };
};
