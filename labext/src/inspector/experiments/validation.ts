/** The training loss against the validation loss, from what Keras logged after each epoch. */
import { figure, unpack } from "../format";
import { isNumber } from "../plots/axes";
import { chart } from "../plots/chart";
import { line, point } from "../plots/marks";
import type { Loop } from "../training/types";
import { HEIGHT } from "./charts";

const TITLE = "Training against validation";

export function trainingAgainstValidation({ epochs }: Loop): [string, HTMLElement, string][] {
  if (!epochs) {
    return [];
  }
  const numbers = unpack(epochs.numbers).map(Number);
  const [training, validation] = [unpack(epochs.training), unpack(epochs.validation)];
  const lowest = Math.min(...validation.filter(isNumber));
  const best = validation.indexOf(lowest);
  const isEarly = best >= 0 && best < numbers.length - 1;
  const picture = chart({
    name: TITLE,
    x: { title: "epoch", isWhole: true },
    y: { title: "loss", scale: "auto" },
    height: HEIGHT,
    marks: [
      line(numbers, training, { label: "training" }),
      line(numbers, validation, { label: "validation", colour: "orange", isDashed: true }),
      isEarly && point(numbers[best], lowest, { label: "lowest", colour: "green" }),
    ],
  });
  const [own, other] = [training, validation].map((losses) => figure(losses.at(-1)!, 3));
  const end = `In epoch ${numbers.at(-1)} the training loss is ${own}, and the validation loss ${other}.`;
  const turn = isEarly
    ? ` Validation was best after epoch ${numbers[best]}, at ${figure(lowest, 3)}.`
    : "";
  return [[TITLE, picture, end + turn]];
}
