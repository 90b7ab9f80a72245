// What a pusher is told about files that would give other clones trouble.
import { ROOT, type RepoPath } from '../paths';
import { refusal, type Refusal } from '../refusal';
import { fromBytes, printable, shellWord, type ByteString } from '../text';

/** NAME_MAX, and PATH_MAX less its last zero byte. The second also bounds a symlink's target. */
export const LONGEST_NAME_BYTES = 255;
export const LONGEST_PATH_BYTES = 4095;

/** How many files of one kind are named. */
export const FILES_SHOWN = 5;
const CHARACTERS_SHOWN = 200;

export interface Finding {
  /** From the directory that was pushed to. */
  path: ByteString;
  /** The pattern that matched it, or the name that it collides with. */
  cause?: ByteString;
}

export interface Findings {
  /** Not an LFS pointer, though a rule above the directory says that it is one. */
  rawAbove: Finding[];
  /** The same, by a rule that the clone has. */
  raw: Finding[];
  crlf: Finding[];
  ignored: Finding[];
  caseTwins: Finding[];
  submodules: Finding[];
  /** The change was too large to hold to every rule. */
  isPartial: boolean;
}

function shown(name: ByteString): string {
  const text = printable(name);
  return text.length > CHARACTERS_SHOWN ? `${Array.from(text).slice(0, CHARACTERS_SHOWN).join('')}…` : text;
}

function listed(findings: Finding[], describe = ({ path }: Finding): string => shown(path)): string {
  return findings.slice(0, FILES_SHOWN).map(describe).join(', ') + (findings.length > FILES_SHOWN ? ' and more' : '');
}

const withCause = ({ path, cause = '' }: Finding): string => `${shown(path)} (${shown(cause)})`;

export function nameTooLong(path: ByteString, what: 'name' | 'path' | 'target'): Refusal {
  const problem = {
    name: `has a name of over ${LONGEST_NAME_BYTES} bytes`,
    path: `has a path of over ${LONGEST_PATH_BYTES} bytes in a clone of /`,
    target: `is a symlink whose target is empty, or has over ${LONGEST_PATH_BYTES} bytes`,
  }[what];
  return refusal(
    'NAME_TOO_LONG',
    `${shown(path)} ${problem}, so Linux could not check it out.`,
    'Rename or remove it, and then: git commit --amend',
  );
}

export function lfsRequired(path: RepoPath, files: Finding[]): Refusal {
  // A pattern with a slash is relative to its own directory, and would mean something else here.
  const tracking = files.slice(0, FILES_SHOWN).map(({ path: file, cause = '/' }) => {
    return cause.includes('/')
      ? `git lfs track --filename -- ${shellWord(printable(file))}`
      : `git lfs track -- ${shellWord(printable(cause))}`;
  });
  return refusal(
    'LFS_REQUIRED',
    `A .gitattributes above ${path} keeps these files in Git LFS, and they were committed whole: ${listed(files)}.`,
    'Your clone cannot see that rule. Give it the rule, and push again:',
    'git lfs install',
    ...new Set(tracking),
    'git add .gitattributes && git add --renormalize . && git commit --amend --no-edit',
    'In a stack, do that in the commit that added them: git rebase -i origin/main',
  );
}

export function warningsOf(path: RepoPath, found: Findings): string[] {
  const raw = [...found.rawAbove, ...found.raw];
  const alwaysModified = 'Clones that have the rule will always show them as modified.';
  const warnings = [
    raw.length > 0 && [
      `warning: a .gitattributes keeps these files in Git LFS, but they were committed whole: ${listed(raw, withCause)}`,
      `  ${alwaysModified} In one, commit: git lfs install && git add --renormalize .`,
    ],
    found.crlf.length > 0 && [
      `warning: a .gitattributes above ${path} marks these files as text, but they have CRLF: ${listed(found.crlf, withCause)}`,
      `  ${alwaysModified} Commit them with LF.`,
    ],
    found.ignored.length > 0 && [
      `warning: a .gitignore above ${path} ignores these new files: ${listed(found.ignored, withCause)}`,
      '  If that was a mistake, remove them and copy the rule here. History keeps them, so rotate any secret.',
    ],
    found.caseTwins.length > 0 && [
      `warning: these new names differ from another only in case or Unicode form: ${listed(found.caseTwins, withCause)}`,
      '  macOS and Windows can check out only one of the two.',
    ],
    found.submodules.length > 0 && submoduleWarning(path, found.submodules),
    found.isPartial && [
      'warning: the change is too large to check all of it against .gitattributes and .gitignore, or for case',
    ],
  ];
  return warnings.flatMap((lines) => lines || []);
}

function submoduleWarning(path: RepoPath, submodules: Finding[]): string[] {
  const fromRoot = printable(submodules[0]?.path ?? '');
  const example = path === ROOT ? fromRoot : `${path.slice(1)}/${fromRoot}`;
  const setting = (key: string): string => `git config -f .gitmodules ${shellWord(`submodule.${example}.${key}`)}`;
  return [
    `warning: git submodule will fail in clones of the directories above ${path}, whose .gitmodules lacks: ${listed(submodules)}`,
    `  Add each there. In a clone of /: ${setting('path')} ${shellWord(example)} && ${setting('url')} URL`,
  ];
}

/** Names with the same key are one file to the usual file systems of macOS or Windows. */
export function caseKeyOf(name: ByteString): string {
  if (!/[\x80-\xff]/.test(name)) return name.toLowerCase();
  const text = fromBytes(name);
  return text.includes('\ufffd') ? `\0${name}` : text.normalize('NFC').toLowerCase();
}
