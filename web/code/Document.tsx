import { memo, useMemo, type ReactNode } from 'react';
import type { Components } from 'react-markdown';
import { Link } from 'wouter';
import { namesOf, parentOf, pathOf } from '../data/paths';
import { Markdown } from '../viewers/Markdown';
import { Picture, useContents } from './contents';
import { linkTo, type Place } from './place';

export const isMarkdown = (path: string): boolean => /\.(md|markdown)$/i.test(path);

/** The path in the monorepo that a link in the file `from` leads to. Undefined if it leads to another site. */
function resolve(from: string, href: string): string | undefined {
  if (/^([a-z][a-z\d+.-]*:|\/\/)/i.test(href)) return undefined;
  const target = href.replace(/[?#].*/s, '');
  if (!target) return from;
  const names = target.startsWith('/') ? [] : namesOf(parentOf(from));
  // Unlike decodeURIComponent, this keeps a stray % and does not throw.
  const decoded = new URLSearchParams(`path=${target.replace(/[+&]/g, encodeURIComponent)}`).get('path') ?? '';
  for (const name of namesOf(decoded)) {
    if (name === '..') names.pop();
    else if (name !== '.') names.push(name);
  }
  return pathOf(names);
}

const Unshown = ({ alt }: { alt: string }): ReactNode => <span className="muted">[{alt}]</span>;

function OwnPicture({ place, alt }: { place: Place; alt: string }): ReactNode {
  const picture = useContents(place).data?.picture;
  return picture ? <Picture picture={picture} alt={alt} /> : <Unshown alt={alt} />;
}

function componentsFor(place: Place): Components {
  return {
    a({ href, children }) {
      if (!href) return children;
      const path = resolve(place.path, href);
      return path ? (
        <Link href={linkTo({ ...place, path })}>{children}</Link>
      ) : (
        <a href={href} rel="noreferrer nofollow">
          {children}
        </a>
      );
    },
    img({ src, alt }) {
      const path = src && resolve(place.path, src);
      return path ? <OwnPicture place={{ ...place, path }} alt={alt || 'image'} /> : <Unshown alt={alt || 'image'} />;
    },
  };
}

const ParsedOnce = memo(Markdown);

/** A Markdown file, whose relative links and pictures are those of the same revision. */
export function Document({ place: { path, rev, proposal }, text }: { place: Place; text: string }): ReactNode {
  const components = useMemo(() => componentsFor({ path, rev, proposal }), [path, rev, proposal]);
  return (
    <article className="document">
      <ParsedOnce text={text} components={components} />
    </article>
  );
}
