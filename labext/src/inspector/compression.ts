/** Undoing what render/view_json/compression.py does. */
import { strFromU8, unzlibSync } from "fflate";
import type { View } from "./types";

export function decompressed(base64: string): unknown {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return JSON.parse(strFromU8(unzlibSync(bytes)));
}

export function withWholeScenes(view: View): View {
  const scenes = view.scenes.map(({ compressed, ...scene }) =>
    compressed ? { ...scene, ...(decompressed(compressed) as object) } : scene,
  );
  return { ...view, scenes };
}
