import './markdown.css';
import { Children, type ReactNode } from 'react';
import ReactMarkdown, { type Components } from 'react-markdown';
import remarkGfm from 'remark-gfm';
import { Plain } from '../ui/text';

/** Parsing some longer texts would freeze the page. */
const LONGEST_PARSED = 100_000;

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

/** HTML in it is shown as text, and a link with a script in it is dropped. `components` can resolve a README's links. */
export function Markdown({ text, components }: { text: string; components?: Components }): ReactNode {
  return (
    <div className="markdown">
      {text.length > LONGEST_PARSED ? (
        <pre>{text}</pre>
      ) : (
        <ReactMarkdown remarkPlugins={[remarkGfm]} components={{ ...COMPONENTS, ...components }}>
          {text}
        </ReactMarkdown>
      )}
    </div>
  );
}
