import { createServer } from "node:http";

/** A server on loopback that records what is posted to it. `answers` gives a status by path; "hang" never answers. */
export async function startReceiver() {
  const receiver = { posts: [], answers: {}, attempts: [] };
  const server = createServer(async (request, response) => {
    const text = Buffer.concat(await request.toArray()).toString();
    const answer = receiver.answers[request.url] ?? 200;
    const post = { path: request.url, headers: request.headers, text, body: JSON.parse(text) };
    receiver.attempts.push(post);
    if (answer === 200) receiver.posts.push(post);
    if (answer !== "hang") response.writeHead(answer).end();
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  return Object.assign(receiver, {
    url: (path) => `http://127.0.0.1:${server.address().port}${path}`,
    at: (path) => receiver.posts.filter((post) => post.path === path),
    close: () => server.close().closeAllConnections(),
  });
}
