import './panel.css';
import { useId, type ReactNode } from 'react';

interface PanelProps {
  title: ReactNode;
  /** At the right of the title. */
  aside?: ReactNode;
  children: ReactNode;
}

/** A card with a title. Its rows take the class `item`. */
export function Panel({ title, aside, children }: PanelProps): ReactNode {
  const id = useId();
  return (
    <section className="card panel" aria-labelledby={id}>
      <header className="row wrap">
        <h2 id={id} className="grow">
          {title}
        </h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** Stands in for the rows of a panel that has none. */
export function None({ children }: { children: ReactNode }): ReactNode {
  return <p className="item muted">{children}</p>;
}
