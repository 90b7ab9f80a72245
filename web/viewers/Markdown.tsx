import './markdown.css';
import { Children, memo, type ReactNode } from 'react';
import ReactMarkdown, { type Components } from 'react-markdown';
import remarkGfm from 'remark-gfm';
import { Boundary } from '../ui/Boundary';
import { codeOf, Plain } from '../ui/text';

/** Parsing some longer texts would freeze the page. */
const LONGEST_PARSED = 40_000;
/** Lists or quotes inside each other, so deep that drawing them could crash the tab. */
const TOO_DEEP = /^(?:[ \t]*(?:>|[-*+][ \t]|\d+[.)][ \t])){30}/m;
const DIRECTIONS = /[\u202a-\u202e\u2066-\u2069]/g;

const COMPONENTS: Components = {
  a: ({ href, children }) =>
    href ? (
      <a href={href} rel="noreferrer nofollow">
        {children}
      </a>
    ) : (
      children
    ),
  // A picture from another host would tell its author who is reading.
  img: ({ alt }) => <span className="muted">[{alt || 'image'}]</span>,
  input: ({ checked }) => (checked ? '☑' : '☐'),
  code: ({ children }) => (
    <code>{Children.map(children, (child) => (typeof child === 'string' ? <Plain text={child} /> : child))}</code>
  ),
};

interface MarkdownProps {
  text: string;
  /** Such as to resolve a README's links. */
  components?: Components;
}

/** HTML in it is shown as text, and a link with a script in it is dropped. What cannot be parsed is shown as written. */
export const Markdown = memo(function Markdown({ text, components }: MarkdownProps): ReactNode {
  const asWritten = (): ReactNode => (
    <pre>
      <Plain text={text} />
    </pre>
  );
  return (
    <div className="markdown">
      {text.length > LONGEST_PARSED || TOO_DEEP.test(text) ? (
        asWritten()
      ) : (
        <Boundary key={text} fallback={asWritten}>
          <ReactMarkdown remarkPlugins={[remarkGfm]} components={{ ...COMPONENTS, ...components }}>
            {text.replace(DIRECTIONS, (character) => `‹${codeOf(character)}›`)}
          </ReactMarkdown>
        </Boundary>
      )}
    </div>
  );
});
