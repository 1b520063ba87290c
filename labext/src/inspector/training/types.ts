/** A training loop in the view's JSON. Steps, epochs and batches are counted from 1. */
import type { Packed } from "../types";

/** Each series has an entry for each of `rounds`, and "?" where the figure is not known. */
export interface Loop {
  title: string;
  /** The steps that have figures: of a long run, a sample with its peaks. */
  rounds: Packed;
  /** Of every so many steps, `rounds` has those with the highest and lowest loss and norm. */
  stretch?: number;
  loss: Packed;
  /** In place of "loss", where nothing is trained. */
  lossName?: string;
  norm: Packed;
  /** Without it, the norm is the gradient's. */
  normOf?: "update";
  /** Where `norm` is the update's, the gradient's at the steps that were examined. */
  gradient?: Packed;
  rate?: Packed;
  /** Where Keras ran the steps. */
  epoch?: Packed;
  batch?: Packed;
  /** For a `fit` with validation data, the losses that Keras logged, and each epoch's last step. */
  epochs?: { numbers: Packed; training: Packed; validation: Packed; steps?: Packed };
  /** The steps that can be picked. */
  examined?: [step: number, scene: number][];
}
