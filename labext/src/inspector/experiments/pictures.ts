/** The pictures of the experiments, which stand below the curves. */
import type { Model } from "../model";

export function experimentPictures(model: Model): HTMLElement[] {
  return model.view.findings.flatMap(() => []);
}
