// Cuts text into whole tokens: words with the punctuation inside them, and every other character alone.

const [SEPARATOR, JOINER, WORD] = [1, 2, 3];
const WORD_CHARACTER = /[\p{L}\p{N}\p{M}\p{Cf}_%]/u;
/** Part of a token when a word is on both sides: `evil.com.au`, `50.5`, `o'brien@example.com`. */
const JOINERS = "!#$&'*+-./:=?@\\^~\u2010\u2011\u2019\u2212";
/** Part of a token when it opens one: `-50`, `.env`, `~/notes`. */
const OPENERS = "+-./\\~\u2212";
const SCHEME = /https?:\/\/|mailto:/iy;

function classify(code: number): number {
  const character = String.fromCodePoint(code);
  if (WORD_CHARACTER.test(character)) return WORD;
  return JOINERS.includes(character) ? JOINER : SEPARATOR;
}

/** Filled in as characters are met. */
const KINDS = new Uint8Array(0x110000);

function kindOf(code: number): number {
  KINDS[code] ||= classify(code);
  return KINDS[code];
}

const isDigit = (code: number): boolean => code >= 0x30 && code <= 0x39;
const [SPACE, COMMA, SEMICOLON, SLASH] = [0x20, 0x2c, 0x3b, 0x2f];

/** Calls `emit` with the bounds of each token, in order. Together they cover the text. */
export function eachToken(text: string, emit: (start: number, end: number) => void): void {
  let done = 0;
  for (let at = 0; at < text.length; at++) {
    let start = -1;
    let end = -1;
    let inPath = false;
    while (at < text.length) {
      const code = text.codePointAt(at) as number;
      const kind = kindOf(code);
      if (kind === SEPARATOR) {
        const inNumber = code === COMMA && isDigit(text.charCodeAt(at - 1)) && isDigit(text.charCodeAt(at + 1));
        if (!inNumber && !(inPath && (code === COMMA || code === SEMICOLON))) break;
      }
      if (kind === WORD && start === -1) start = at;
      if (code === SLASH) inPath = true;
      at += code > 0xffff ? 2 : 1;
      if (kind === WORD) end = at;
    }
    if (start === -1) continue;
    while (start > done && OPENERS.includes(text.charAt(start - 1))) start--;
    if (!inPath && end - start > 2 && text[end - 1] === "s" && "'\u2019".includes(text.charAt(end - 2))) end -= 2;
    for (; done < start; done++) emit(done, done + 1);
    SCHEME.lastIndex = start;
    if (end - start > 7 && SCHEME.test(text) && SCHEME.lastIndex < end) {
      done = SCHEME.lastIndex;
      emit(start, done);
    }
    emit(done, end);
    done = end;
  }
  for (; done < text.length; done++) emit(done, done + 1);
}

/** Only so much of a value is searched for, since a search for a long text can take quadratic time. */
export const SEARCHED_CHARACTERS = 24;
const TWO_ALPHANUMERICS = /[a-zA-Z\d]{2}/y;

/** A quick test that no token begins or ends here. */
export function isWithinWord(text: string, at: number): boolean {
  TWO_ALPHANUMERICS.lastIndex = at - 1;
  return at > 0 && TWO_ALPHANUMERICS.test(text);
}

/** The stretch of text between the spaces around a match. No token spans a space. */
export function spacesAround(text: string, start: number, end: number): [from: number, to: number] {
  let [from, to] = [start, end];
  while (text.charCodeAt(from - 1) > SPACE) from--;
  while (text.charCodeAt(to) > SPACE) to++;
  return [from, to];
}

export function hasWord(text: string): boolean {
  return WORD_CHARACTER.test(text);
}

const WEB_SCHEME = /https?:\/\//i;
const ADDRESS = /:\/\/|\.\p{L}{2}|^\d{1,3}\.\d{1,3}\.\d{1,3}\.\d/u;

/** The URLs, host names and e-mail addresses in a text. A web URL is given with and without its scheme. */
export function addressesIn(text: string): string[] {
  const addresses: string[] = [];
  if (!text.includes(".") && !text.includes("://")) return addresses;
  let previous = "";
  eachToken(text, (start, end) => {
    const token = text.slice(start, end);
    if (token.length > 1) {
      const scheme = WEB_SCHEME.exec(token);
      if (previous.endsWith("://")) addresses.push(previous + token, token);
      else if (!scheme && ADDRESS.test(token)) addresses.push(token);
      else if (scheme && scheme[0] !== token) {
        addresses.push(token.slice(scheme.index), token.slice(scheme.index + scheme[0].length));
      }
    }
    previous = token;
  });
  return addresses;
}
