// Secrets are masked on every screen, until an approver reveals those of one page.

import { createContext, type VNode } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { findSecrets, maskSecrets } from "../../../base/secrets.ts";

const MAX_REPEATED = 100;
/** A shorter start of a secret tells little but its kind. */
const QUOTED_START = 12;

export const Revealed = createContext(false);

/** `name` is what the text is called, by which alone some secrets are known. The length stays the same. */
export function useMasked(text: string, name = ""): string {
  const revealed = useContext(Revealed);
  const prefix = name && `${name} = `;
  return useMemo(() => (revealed ? text : maskSecrets(prefix + text).slice(prefix.length)), [revealed, prefix, text]);
}

/** Masks each quotation of a secret, or of its start, since a reason may cut a long value short. */
function maskQuotes(text: string, secrets: string[]): string {
  let characters: string[] | undefined;
  const masked = maskSecrets(text);
  for (const secret of secrets) {
    const start = secret.slice(0, QUOTED_START);
    for (let at = text.indexOf(start); at >= 0; at = text.indexOf(start, at)) {
      characters ??= masked.split("");
      for (let count = 0; count < secret.length && text[at] === secret[count]; count++) characters[at++] = "•";
    }
  }
  return characters?.join("") ?? masked;
}

/** For reasons and the rules' input, which may quote a `call` without the words that show a secret to be one. */
export function useQuoteMask(call: string): (text: string) => string {
  const revealed = useContext(Revealed);
  return useMemo(() => {
    const found = revealed ? [] : findSecrets(call).filter(({ kind }) => kind !== "private_key");
    const secrets = [...new Set(found.map(({ start, end }) => call.slice(start, end)))].slice(0, MAX_REPEATED);
    return (text) => (revealed ? text : maskQuotes(text, secrets));
  }, [revealed, call]);
}

interface Props {
  /** What the page shows. */
  text: string;
  revealed: boolean;
  /** Undefined for a reader who may not reveal. */
  reveal: ((revealed: boolean) => void) | undefined;
}

export function SecretsNotice({ text, revealed, reveal }: Props): VNode | null {
  const hasSecrets = useMemo(() => maskSecrets(text).includes("•••"), [text]);
  if (!hasSecrets && !revealed) return null;
  return (
    <p class="secrets small">
      {revealed ? "Secrets are shown." : "Dots mask what looks like a secret."}
      {reveal && (
        <button type="button" class="quiet between" onClick={() => reveal(!revealed)}>
          {revealed ? "Mask" : "Reveal"}
        </button>
      )}
    </p>
  );
}
