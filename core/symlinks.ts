import type { ByteString } from './text';

/**
 * How many directories a symlink's target climbs before it descends; Infinity if it can lead anywhere.
 * A `..` after a name counts as anywhere, since that name may be, or later become, a link to a higher directory.
 */
export function climbOf(target: ByteString): number {
  if (/^([/\\]|[A-Za-z]:[/\\])/.test(target)) return Infinity;
  const steps = target.split(/[/\\\0]/).filter((step) => step !== '' && step !== '.');
  const climb = steps.lastIndexOf('..') + 1;
  return steps.slice(0, climb).every((step) => step === '..') ? climb : Infinity;
}
