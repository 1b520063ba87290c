/** A loop's steps, and the epochs and batches that Keras calls them by. */
import { unpack } from "../format";
import { isNumber, type Values } from "../plots/axes";
import type { Packed } from "../types";
import type { Loop } from "./types";

export const count = (n: number) => n.toLocaleString("en-US");

export function series(packed: Packed | undefined): Values {
  return packed ? unpack(packed).map((cell) => ((cell as string) === "?" ? null : cell)) : [];
}

export class Steps {
  readonly numbers: number[];
  readonly last: number;
  /** Each epoch that has a step among `numbers`, with its first step. */
  private starts = new Map<number, number>();
  private epochs: Values;
  private batches: Values;
  /** The number of batches in an epoch, if they all have the same. */
  private period?: number;

  constructor(loop: Loop) {
    this.numbers = series(loop.rounds).map(Number);
    this.last = this.numbers.at(-1) ?? 1;
    this.epochs = series(loop.epoch);
    this.batches = series(loop.batch);
    this.batches.forEach((batch, i) => {
      if (batch !== null) {
        this.starts.set(Number(this.epochs[i]), this.numbers[i] - Number(batch) + 1);
      }
    });
    const [first, second] = this.starts;
    if (second && !this.epochs.includes(null)) {
      const period = (second[1] - first[1]) / (second[0] - first[0]);
      const fits = ([epoch, step]: number[]) => step === first[1] + (epoch - first[0]) * period;
      this.period = [...this.starts].every(fits) ? period : undefined;
    }
  }

  /** Such as "step 57 (epoch 3, batch 17)". */
  name(step: number): string {
    const place = this.epochAndBatch(step);
    return `step ${count(step)}${place && ` (${place})`}`;
  }

  /** Empty where Keras did not run the step. */
  epochAndBatch(step: number): string {
    const i = this.numbers.indexOf(step);
    const [epoch, batch] = [this.epochs[i], this.batches[i]];
    return isNumber(epoch) && isNumber(batch) ? `epoch ${count(epoch)}, batch ${count(batch)}` : "";
  }

  /** At most this many epochs, with round numbers, each with its first and its last step. */
  someEpochs(most: number): [epoch: number, first: number, last: number][] {
    const known = [...this.starts.keys()];
    const strides = [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power));
    const stride = strides.find((n) => (known.at(-1)! - known[0] + 1) / n <= most) ?? Infinity;
    const spans: [number, number, number][] = [];
    for (
      let epoch = stride * Math.ceil(known[0] / stride);
      epoch <= known.at(-1)!;
      epoch += stride
    ) {
      const first = this.start(epoch);
      const after = epoch === known.at(-1) ? this.last + 1 : this.start(epoch + 1);
      if (first !== undefined) {
        spans.push([epoch, first, (after ?? first + 1) - 1]);
      }
    }
    return spans;
  }

  private start(epoch: number): number | undefined {
    const [[first, step]] = this.starts;
    return this.period ? step + (epoch - first) * this.period : this.starts.get(epoch);
  }
}
