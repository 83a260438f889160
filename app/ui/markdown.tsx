import { Component, memo, type ReactNode } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { keepText } from "./keep-text.ts";
import { Link } from "./text.tsx";

// Outside text gets no place in the page's outline.
function Heading({ children }: { children?: ReactNode }): ReactNode {
  return <p className="pt-1 font-semibold">{children}</p>;
}

const COMPONENTS: Components = {
  a: ({ href, children }) => <Link href={href}>{children}</Link>,
  img: ({ src, alt }) => <Link href={String(src)}>[image{alt && `: ${alt}`}]</Link>,
  table: ({ children }) => (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <div tabIndex={0} className="overflow-x-auto">
      <table>{children}</table>
    </div>
  ),
  li: ({ children }) => <li dir="auto">{children}</li>,
  input: ({ checked }) => (checked ? "☑" : "☐"),
  ...Object.fromEntries(["h1", "h2", "h3", "h4", "h5", "h6"].map((tag) => [tag, Heading])),
};

/** Markdown nested thousands deep overflows the parser's stack. */
class OrPlain extends Component<{ text: string; children: ReactNode }, { failed: boolean }> {
  state = { failed: false };

  static getDerivedStateFromError(): { failed: boolean } {
    return { failed: true };
  }

  render(): ReactNode {
    return this.state.failed ? <pre>{this.props.text}</pre> : this.props.children;
  }
}

/** Raw HTML is shown as text, and an image as a link to it. */
export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  return (
    <div className="prose">
      <OrPlain text={text}>
        <ReactMarkdown remarkPlugins={[[remarkGfm, { singleTilde: false }], keepText]} components={COMPONENTS}>
          {text}
        </ReactMarkdown>
      </OrPlain>
    </div>
  );
});
