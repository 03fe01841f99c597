import { defineConfig } from "wakeline/sdk";
import { websites } from "./src/website.ts";

export default defineConfig({ modules: [websites] });
