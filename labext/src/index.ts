import { rendererPlugin } from "./renderer";

export default [rendererPlugin];
