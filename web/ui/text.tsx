import { useEffect, useState, useSyncExternalStore, type ReactNode } from 'react';
import { Icon } from './Icon';

/** Characters that show as nothing, pass for a space, or change the direction of text. Tabs and line feeds are not. */
const HIDDEN = /((?:(?![\t\n ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}]){1,10000})/u;

export function codeOf(character: string): string {
  return `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}`;
}

/** Someone else's text, with each run of hidden characters replaced by its first one's code, and its length. */
export function Plain({ text }: { text: string }): ReactNode {
  return text.split(HIDDEN).map((part, index) => {
    if (index % 2 === 0) return part;
    const more = [...part].length - 1;
    return (
      <span key={index} className={part === '\r' ? 'line-end' : 'hidden-character'} title="An invisible character">
        {part === '\r' ? 'CR' : codeOf(part)}
        {more > 0 && ` and ${more} more`}
      </span>
    );
  });
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

export const short = (commit: string): string => commit.slice(0, 8);

/** Such as `45s`, `3m` or `2d`. */
export function duration(seconds: number): string {
  const units = [
    [365 * 86_400, 'y'],
    [86_400, 'd'],
    [3600, 'h'],
    [60, 'm'],
  ] as const;
  const [size, unit] = units.find(([least]) => seconds >= least) ?? [1, 's'];
  return `${Math.max(0, Math.floor(seconds / size))}${unit}`;
}

const TICK_MS = 10_000;

function everyTick(listener: () => void): () => void {
  const timer = setInterval(listener, TICK_MS);
  return () => clearInterval(timer);
}

export function Ago({ time }: { time: string }): ReactNode {
  useSyncExternalStore(everyTick, () => Math.floor(Date.now() / TICK_MS));
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  return (
    <time dateTime={time} title={new Date(time).toString()}>
      {seconds < 60 ? 'just now' : `${duration(seconds)} ago`}
    </time>
  );
}

/** A token's name, with a colour that is always the same for it. */
export function Who({ name }: { name: string }): ReactNode {
  const hue = [...name].reduce((sum, letter) => (sum * 131 + letter.charCodeAt(0) * 47) % 359, 7);
  return (
    <span className="who">
      <span className="avatar" data-letter={name[0]} style={{ background: `oklch(0.5 0.11 ${hue})` }} />
      <Plain text={name} />
    </span>
  );
}

export type Tone = 'good' | 'bad' | 'warn' | 'accent' | 'neutral';

export function Badge({ tone = 'neutral', children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

/** Lines for a terminal. Browsers offer the clipboard only over HTTPS or on this machine. */
export function Command({ text }: { text: string }): ReactNode {
  const [isCopied, setCopied] = useState(false);
  const copy = (): void => void navigator.clipboard.writeText(text).then(() => setCopied(true));
  return (
    <div className="command">
      <pre>
        <Plain text={text} />
      </pre>
      {isSecureContext && (
        <button type="button" className="quiet" aria-label="Copy" onClick={copy} onBlur={() => setCopied(false)}>
          <Icon name={isCopied ? 'check' : 'copy'} />
        </button>
      )}
    </div>
  );
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Trunkline`;
  }, [title]);
}
