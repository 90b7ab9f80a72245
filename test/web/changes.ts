// A small, lifelike change to review.
export const BEFORE = `import { request } from './http';

export interface Charge {
  id: string;
  amountCents: number;
}

/** Charges a card once. */
export async function charge(card: string, amountCents: number): Promise<Charge> {
  const answer = await request('POST', '/charges', { card, amountCents });
  if (!answer.ok) throw new Error('The charge failed');
  return answer.json();
}
`;

export const AFTER = BEFORE.replace("http';\n", "http';\nimport { withRetries } from './retry';\n")
  .replace('a card once.', 'a card once, however often the request is sent.')
  .replace('  const answer', '  const key = crypto.randomUUID();\n  const answer')
  .replace(
    "request('POST', '/charges', { card, amountCents })",
    "withRetries(() => request('POST', '/charges', { card, amountCents, key }))",
  );

export const RETRY = `const MOST_TRIES = 5;

export async function withRetries<T>(work: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (tries === MOST_TRIES) throw error;
    }
  }
}
`;

export const MESSAGE = `Retry a charge that times out

The card network drops a request now and then. Each charge now carries a \`key\`, so sending it again is safe.

- Gives up after five tries
- Leaves refunds as they are`;
