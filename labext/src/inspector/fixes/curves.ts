/** The loss of a try's two runs. */
import { div } from "../dom";
import { unpack } from "../format";
import { linePlot } from "../plots/line-plot";
import type { Curve, Verdict } from "../types";

export function curves({ curves, isSameLoss }: Verdict): HTMLElement | false {
  if (!curves) {
    return false;
  }
  const plot = (title: string, own: Curve, other: Curve) => {
    const include = isSameLoss && other.steps ? unpack(other.loss) : [];
    const y = { title: "loss", scale: "auto", include } as const;
    return (
      !!own.steps && linePlot(title, "step", y, unpack(own.steps).map(Number), unpack(own.loss))
    );
  };
  const [without, withIt] = curves;
  const differ = !isSameLoss && !!without.steps && !!withIt.steps;
  return div(
    "tl-curves",
    plot("Loss without the fix", without, withIt),
    plot("Loss with the fix", withIt, without),
    differ && div("tl-caption", "The two losses may be on different scales: compare their shapes."),
  );
}
