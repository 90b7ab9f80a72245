import { noise, until, type TestServer } from '../support';

/** Holds one push inside its round, with the write lock, so that later ones wait in the queue. */
export async function holdRound(server: TestServer, path: string) {
  const clone = await server.clone(path);
  await clone.commit({ 'held.txt': noise(8) });
  server.failpoints.arm('land.locked', 'hold');
  const pushed = clone.tryPush();
  await server.failpoints.reached('land.locked');
  return {
    pushed,
    release() {
      server.failpoints.release('land.locked');
      return pushed;
    },
  };
}

/** Starts a push and waits until it has a row in the queue. */
export async function queuePush(server: TestServer, path: string, clone) {
  const commit = await clone.commit({ 'queued.txt': noise(8) });
  const pushed = clone.tryPush();
  const row = await until(async () =>
    (await server.api('GET', '/queue')).body.items.find((item) => item.path === path),
  );
  return { commit, pushed, id: row.operationId };
}

export async function probe(url: string, path: string) {
  const response = await fetch(`${url}${path}`, { headers: { Connection: 'close' } });
  return { status: response.status, text: await response.text() };
}

/** Every sample, by its name and labels. */
export async function metrics(url: string): Promise<Record<string, number>> {
  const samples = (await probe(url, '/metrics')).text.matchAll(/^(\w\S*) (\S+)$/gm);
  return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
}
