import { failedCheck, passed, type Check } from '../../core/health';
import type { Share, Turn, Turns } from '../../runtime/turns';

/** A shorter wait is ordinary on a busy server. */
const HELD_UP_MS = 5000;
const NAMED_TOKENS = 3;

/**
 * Says whose work is making others wait in this process. Readiness does not go by it: taking a busy gateway out of
 * service would only move its load to the others.
 */
export function checkTurns(all: Turns[], now = Date.now()): Check {
  const holdUps = all.flatMap((turns) => [...tokensAtLimit(turns, now), ...longWaits(turns, now)]);
  if (holdUps.length === 0) return passed('turns', `nothing has waited ${HELD_UP_MS / 1000} s for its turn`);
  const hint =
    'Slow those clients down, or stop one: trunkline token revoke NAME. If the load is wanted, add a gateway.';
  return failedCheck('turns', holdUps.join('; '), hint);
}

function tokensAtLimit(turns: Turns, now: number): string[] {
  const { name, perToken = Infinity } = turns.rules;
  const full = turns.shares().filter(({ held }) => held.length >= perToken);
  return full.length === 0 ? [] : [`${name} are at limits.tokenRequests: ${describeHolders(full, now)}`];
}

function longWaits(turns: Turns, now: number): string[] {
  const shares = turns.shares();
  const waiting = shares.flatMap((share) => share.waiting);
  const since = waiting.reduce((oldest, turn) => Math.min(oldest, turn.since), now);
  if (now - since < HELD_UP_MS) return [];
  const line = `${waiting.length} waiting for up to ${secondsSince(since, now)} s`;
  return [`${turns.rules.name} have ${line}: ${describeHolders(shares, now)}`];
}

/** The tokens that hold the most, each with its oldest work. */
function describeHolders(shares: Share[], now: number): string {
  return shares
    .filter(({ held }) => held.length > 0)
    .sort((a, b) => b.held.length - a.held.length)
    .slice(0, NAMED_TOKENS)
    .map(({ token, held }) => {
      const { work, since } = held[0] as Turn;
      return `${token} holds ${held.length} (the oldest is ${work}, for ${secondsSince(since, now)} s)`;
    })
    .join(', ');
}

function secondsSince(since: number, now: number): number {
  return Math.floor((now - since) / 1000);
}
