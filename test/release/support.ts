import { until, type ApiOptions, type Clone, type Files, type TestServer } from '../support';

/** Calls a route that must succeed, and gives its body. */
export async function call(server: TestServer, method: string, path: string, body?: unknown, as?: ApiOptions['as']) {
  const answer = await server.api(method, path, body, { as });
  if (answer.status >= 300) throw new Error(`${method} ${path}: ${JSON.stringify(answer.body)}`);
  return answer.body;
}

/** Commits these files and pushes them to refs/for/main. Gives the proposal, whatever became of it. */
export async function propose(server: TestServer, clone: Clone, files: Files) {
  await clone.commit(files);
  const { stderr } = await clone.tryPush('HEAD:refs/for/main');
  return call(server, 'GET', `/proposals/${/remote: proposal (\d+)/.exec(stderr)?.[1] ?? stderr}`);
}

export function untilState(server: TestServer, { id }, state: string) {
  return until(async () => {
    const proposal = await call(server, 'GET', `/proposals/${id}`);
    return proposal.state === state && proposal;
  });
}

/** Every event from the first, up to the first that `isLast` accepts. */
export async function eventsUpTo(server: TestServer, isLast: (event) => boolean) {
  const response = await fetch(`${server.url}/api/v1/events?after=0`, {
    headers: { Authorization: `Bearer ${server.secret()}` },
    signal: AbortSignal.timeout(60_000),
  });
  let text = '';
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    text += chunk;
    const events = [...text.matchAll(/^data: (.*)\n\n/gm)].map(([, json]) => JSON.parse(json));
    if (events.some(isLast)) return events.slice(0, events.findIndex(isLast) + 1);
  }
  throw new Error(`The stream ended early:\n${text}`);
}
