import { rendererPlugin } from "./renderer";
import { sidebarPlugin } from "./sidebar/plugin";

export default [rendererPlugin, sidebarPlugin];
