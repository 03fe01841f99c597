// Stands in for Prometheus in the tutorial. It answers every query with the number in the file `error-rate`, or 0.
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";

createServer((_request, response) => {
  const rate = existsSync("error-rate") ? readFileSync("error-rate", "utf8").trim() : "0";
  const result = [{ metric: {}, value: [Date.now() / 1000, rate] }];
  response.setHeader("content-type", "application/json");
  response.end(JSON.stringify({ status: "success", data: { resultType: "vector", result } }));
}).listen(9090, "127.0.0.1");
