import type { Requester } from './access';
import { ancestorsOf, covers, isBelow, namesOf, ROOT, urlPathOf, type RepoPath } from './paths';
import { PathRules } from './policy/changed-files';
import type { Policy, PolicyDocument } from './policy/document';
import { invalidRequest, refusal, type Refusal } from './refusal';
import { reads } from './scopes';
import { shellWord } from './text';
import { inputsOf } from './trains/checks';

export interface Move {
  from: RepoPath;
  to: RepoPath;
}

/** Where a path is after the move. One outside the moved directory stays. */
export function movedPath({ from, to }: Move, path: RepoPath): RepoPath {
  return covers(from, path) ? ((to + path.slice(from.length)) as RepoPath) : path;
}

export function reversed({ from, to }: Move): Move {
  return { from: to, to: from };
}

/** The directories above either place, deepest first. */
export function aboveEither({ from, to }: Move): RepoPath[] {
  return [...new Set([...ancestorsOf(from), ...ancestorsOf(to)])].sort().reverse();
}

/** Refuses a pair of paths that no state of the monorepo could make a move of. */
export function judgePlaces({ from, to }: Move, importDir: RepoPath): Refusal | undefined {
  if (from === ROOT || to === ROOT) return invalidRequest('A move cannot start or end at /.', 'Name two directories.');
  if (covers(from, to) || covers(to, from)) {
    const hint = 'Move it to a path beside both first, and from there to its place.';
    return invalidRequest(
      `${from} and ${to} are the same, or one lies inside the other.`,
      from === to ? 'Name two.' : hint,
    );
  }
  if (!covers(to, importDir) && (!isBelow(importDir, to) || isBelow(importDir, from))) return undefined;
  return refusal(
    'MOVE_REFUSED',
    `${importDir} is for mounted repositories, and ${from} is none.`,
    'Choose another path.',
  );
}

export function targetTaken(to: RepoPath, what: string, hint = 'Choose another path, or remove that first.'): Refusal {
  return refusal('MOVE_TARGET_TAKEN', `${to} already has ${what}.`, hint);
}

export function directoryMoved(path: RepoPath, target: RepoPath): Refusal {
  const reason = refusal(
    'DIRECTORY_MOVED',
    `${path} has moved to ${target}.`,
    'Name the new path, or give it to your clone with git remote set-url. A push can simply be repeated.',
    `To start afresh here, push ${path} from a directory above, or ask an admin: trunkline view drop ${shellWord(path)}`,
  );
  return { ...reason, reveals: [target] };
}

export function newAddress(path: RepoPath, target: RepoPath, server: string): string[] {
  const url = shellWord(server + urlPathOf(target));
  return [`${path} has moved to ${target}.`, `  to use its new address:  git remote set-url origin ${url}`];
}

type Reach = Pick<Requester, 'paths' | 'readPaths'>;

/** A token's paths after the move. It still reads wherever it writes. */
export function movedReach(move: Move, token: Reach): Reach {
  const follow = (paths: RepoPath[]): RepoPath[] => [...new Set(paths.map((path) => movedPath(move, path)))];
  const [paths, readPaths] = [follow(token.paths), follow(token.readPaths)];
  const unread = paths.filter((path) => !readPaths.some((scope) => covers(scope, path)));
  return { paths, readPaths: [...readPaths, ...unread] };
}

/** A part of the moved directory, by its old path, that `scopes` reach and `others` do not. */
function reachedOnlyBy({ from }: Move, scopes: RepoPath[], others: RepoPath[]): RepoPath | undefined {
  const parts = scopes.flatMap((scope) => (covers(scope, from) ? from : covers(from, scope) ? scope : []));
  return parts.find((part) => !others.some((scope) => covers(scope, part)));
}

/**
 * What the move would let a token do that it could not, and the other way round. `pasts` are the directories at and below
 * the new place that have a history of their own, which stays there to be read.
 */
export function changesOfReach(move: Move, token: Requester, pasts: RepoPath[]): { gains: string[]; losses: string[] } {
  const after = movedReach(move, token);
  // Scopes as they will be, in the moved directory's old names.
  const inOldNames = (scopes: RepoPath[]): RepoPath[] =>
    scopes.flatMap((scope) =>
      covers(scope, move.to) ? move.from : covers(move.to, scope) ? movedPath(reversed(move), scope) : [],
    );
  const [gains, losses]: [string[], string[]] = [[], []];
  for (const [field, verb] of [['readPaths', 'read'] as const, ['paths', 'write'] as const]) {
    const [now, then] = [token[field], inOldNames(after[field])];
    const [gained, lost] = [reachedOnlyBy(move, then, now), reachedOnlyBy(move, now, then)];
    if (gained) gains.push(`token ${token.name} could ${verb} what is now ${gained}`);
    if (lost) losses.push(`token ${token.name} can no longer ${verb} ${movedPath(move, lost)}`);
  }
  const opened = pasts.find((path) => reads(after, path) && !reads(token, path));
  if (opened) gains.push(`token ${token.name} could read the earlier history of ${opened}`);
  return { gains, losses };
}

function mapInputs(document: PolicyDocument, change: (inputs: RepoPath[]) => RepoPath[]): PolicyDocument {
  const requiredChecks = document.requiredChecks?.map((check) =>
    check.inputs ? { ...check, inputs: change(inputsOf(check)) } : check,
  );
  return requiredChecks ? { ...document, requiredChecks } : document;
}

/** The policy after the move, if the move changes its place or its checks' inputs. */
export function movedPolicy(move: Move, { path, document }: Policy): Omit<Policy, 'version'> | undefined {
  const inputs = document.requiredChecks?.flatMap(inputsOf) ?? [];
  if (![path, ...inputs].some((one) => covers(move.from, one))) return undefined;
  const follow = (paths: RepoPath[]): RepoPath[] => paths.map((input) => movedPath(move, input));
  return { path: movedPath(move, path), document: mapInputs(document, follow) };
}

/** The policies that judge the move itself. A policy or an input that moves along sees no change. */
export function judgingPolicies({ from }: Move, policies: Policy[]): Policy[] {
  const staying = (paths: RepoPath[]): RepoPath[] => paths.filter((path) => !covers(from, path));
  return policies
    .filter(({ path }) => !covers(from, path))
    .map((policy) => ({ ...policy, document: mapInputs(policy.document, staying) }));
}

/** How a policy that stays where it is would govern the moved files less, or differently, than it does or says. */
export function loosenedRules(move: Move, { path, document }: Policy): string[] {
  const { from, to } = move;
  const leaves = (scopes: RepoPath[]): boolean =>
    scopes.some((scope) => isBelow(scope, from)) && !scopes.some((scope) => covers(scope, to));
  if (leaves([path])) return [`the policy of ${path} would no longer govern it`];
  const found = (document.requiredChecks ?? [])
    .filter((check) => leaves([path, ...inputsOf(check)]))
    .map(({ name }) => `the check ${name} of ${path} would no longer have it as an input`);
  if (document.denySecrets && !covers(path, from) && (covers(path, to) || covers(to, path))) {
    found.push(`files that nobody has searched for secrets would come under the policy of ${path}`);
  }
  if (!isBelow(path, from)) return found;
  const rules = new PathRules(document);
  const at = (place: RepoPath): number => rules.read(rules.start, `${namesOf(place, path).join('/')}/`).id;
  return at(from) === at(to)
    ? found
    : [...found, `the globs in the policy of ${path} would match its files differently`];
}

const MOST_LISTED = 20;

export function listed(lines: string[]): string[] {
  const more = lines.length - MOST_LISTED;
  return more > 0 ? [...lines.slice(0, MOST_LISTED), `and ${more} more`] : lines;
}

export function needsConsent({ from, to }: Move, widenings: string[]): Refusal {
  return refusal(
    'MOVE_WIDENS_ACCESS',
    `If ${from} moved to ${to}, ${listed(widenings).join('; ')}.`,
    `If that is what you want: trunkline move ${shellWord(from)} ${shellWord(to)} --yes`,
  );
}
