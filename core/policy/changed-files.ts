import type { ByteString } from '../text';
import { Automaton, type Position } from './automaton';
import type { PolicyDocument } from './document';
import { compileGlob, needsName } from './glob';

/** All that a policy needs to know of some changed files. It is small however many there are. */
export interface ChangedFiles {
  count: number;
  /** One that `deniedPaths` matches, relative to the policy's directory. */
  denied?: ByteString;
  /** The entries of `protectedPaths` that match any, by index. */
  protectedBy: number[];
  /** Whether `agentAutonomy.paths` match every one. */
  allAutonomous: boolean;
}

export const NO_FILES: ChangedFiles = { count: 0, protectedBy: [], allAutonomous: true };

export function together(one: ChangedFiles, other: ChangedFiles): ChangedFiles {
  const { protectedBy } = other;
  return {
    count: one.count + other.count,
    denied: one.denied ?? other.denied,
    protectedBy: protectedBy.length === 0 ? one.protectedBy : [...new Set([...one.protectedBy, ...protectedBy])],
    allAutonomous: one.allAutonomous && other.allAutonomous,
  };
}

/** A glob of `protectedPaths` is numbered by its index, and the others by these. */
const [DENIED, AUTONOMOUS] = [-1, -2];

/** Every glob of one policy, matched together. */
export class PathRules extends Automaton {
  private readonly matchingEmpty: number[];

  constructor(document: PolicyDocument, spend?: (points: number) => void) {
    const { deniedPaths = [], protectedPaths = [], agentAutonomy } = document;
    const globs = [
      ...deniedPaths.map((glob) => ({ glob, number: DENIED })),
      ...protectedPaths.map(({ glob }, number) => ({ glob, number })),
      ...(agentAutonomy?.paths ?? []).map((glob) => ({ glob, number: AUTONOMOUS })),
    ];
    spend?.(globs.reduce((bytes, { glob }) => bytes + glob.length, 0));
    const compiled = globs.map(({ glob, number }) => ({
      glob,
      pattern: compileGlob(glob, number, { covering: number !== AUTONOMOUS }),
    }));
    super(
      compiled.map(({ pattern }) => pattern),
      spend,
    );
    const nameless = compiled.filter(({ glob }) => !needsName(glob)).map(({ pattern }) => pattern);
    this.matchingEmpty = new Automaton(nameless).start.matched;
  }

  /** One changed file, whose path has led to this position. The empty path is a file in the directory's own place. */
  file(path: ByteString, position: Position = this.read(this.start, path)): ChangedFiles {
    const matched = path === '' ? this.matchingEmpty : position.matched;
    return {
      count: 1,
      denied: matched.includes(DENIED) ? path : undefined,
      protectedBy: matched.filter((number) => number >= 0),
      allAutonomous: matched.includes(AUTONOMOUS),
    };
  }
}
