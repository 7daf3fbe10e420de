// Finds the links and e-mail addresses in a text, and takes lists of addresses apart.

/** The characters that end a link, and what makes a word one, are those of `lib.links`. */
const LINK_MARK = /:\/\/|\.[a-zA-Z]{2}|\.\P{ASCII}{2}|\d\.\d+\.\d+\.\d/u;
const PIECE = /[^ \t\n\f\r<>"'()[\]{}|*,;`]+/g;
const WORD = /[^ \t\n\f\r]+/g;
const CREDENTIALS = /(?<![a-z])[a-z]+:\/\/[^/?#]*@.*/is;
/** A browser reads on past these in a path, so that what follows them would leave with a link that is vouched for. */
const WITHIN_PATH = /^['(|*,;]+$/;
const OPENING = "“‘«（「";
const CLOSING = ".:!?”’»）」。，、…";

/** None is a top-level domain, as `md`, `py`, `sh` and `zip` are: a chat client makes a link of `notes.zip`. */
const EXTENSIONS =
  `avi bak bmp bz2 cfg conf cpp cs css csv dat doc docx eml epub flac gif go gz heic hpp htm html ics ini
  ipynb jar jpeg jpg js json jsonl jsx kt lock log m4a mjs mkv mp3 mp4 odp ods odt ogg parquet pdf php png ppt pptx rar rb
  rst rtf sql svg tar tex tgz tif tiff toml ts tsv tsx txt vcf wav webm webp xls xlsx xml xz yaml yml`.split(/\s+/);
/** It has nothing at which a reader would take a host to end, as in `evil.com...txt`. */
const FILE_NAME = /^(?:[.~]?\/)?(?:[\p{L}\p{N}_-]+\/)*[\p{L}\p{N}_-]*(?:\.(?:[a-zA-Z][a-zA-Z\d]*|\d[\w-]*))+$/u;

const isFileName = (link: string): boolean =>
  EXTENSIONS.includes(link.slice(link.lastIndexOf(".") + 1).toLowerCase()) && FILE_NAME.test(link);

function trimmed(piece: string): string {
  let [start, end] = [0, piece.length];
  while (start < end && OPENING.includes(piece.charAt(start))) start++;
  while (end > start && CLOSING.includes(piece.charAt(end - 1))) end--;
  return piece.slice(start, end).replace(/^mailto:/i, "");
}

function piecesOf(word: string): string[] {
  const pieces: string[] = [];
  let [end, inPath] = [0, false];
  for (const { 0: piece, index } of word.matchAll(PIECE)) {
    const between = word.slice(end, index);
    const inName = between === "'" && pieces.length > 0 && piece.indexOf("@") > 0;
    const goesOn: boolean = inName || (inPath && WITHIN_PATH.test(between));
    pieces.push(goesOn ? pieces.pop() + between + piece : piece);
    inPath = (goesOn && inPath) || (LINK_MARK.test(piece) && /[^:/][/?#]/.test(piece));
    end = index + piece.length;
  }
  return pieces;
}

/** Adds the links of a text as it is written, and gives the text without them. */
function takeLinks(text: string, links: Set<string>): string {
  return text.replace(WORD, (word) => {
    if (!LINK_MARK.test(word)) return word;
    const withCredentials = word.includes("@") ? CREDENTIALS.exec(word) : null;
    if (withCredentials) links.add(trimmed(withCredentials[0]));
    let [rest, end] = ["", 0];
    for (const piece of piecesOf(word.slice(0, withCredentials?.index))) {
      const link = trimmed(piece);
      if (!LINK_MARK.test(piece) || isFileName(link)) continue;
      links.add(link);
      const at = word.indexOf(piece, end);
      rest += `${word.slice(end, at)} `;
      end = at + piece.length;
    }
    return rest + word.slice(end, withCredentials?.index);
  });
}

const ESCAPE = /%([\da-f]{2})|\\u([\da-f]{4})|&#x([\da-f]+);?|&#(\d+);?|&(period|colon|sol|commat);/gi;
const ENTITIES: Record<string, string> = { period: ".", colon: ":", sol: "/", commat: "@" };

function unescaped(
  written: string,
  byte?: string,
  unit?: string,
  hex?: string,
  decimal?: string,
  name?: string,
): string {
  if (name) return ENTITIES[name.toLowerCase()] as string;
  const code = decimal ? Number(decimal) : Number.parseInt(byte ?? unit ?? hex ?? "", 16);
  return code <= 0x10ffff ? String.fromCodePoint(code) : written;
}

/** A text as a browser or a tool may read it: with no escapes, invisible characters or other forms of a dot. */
export const decoded = (text: string): string =>
  text
    .replace(ESCAPE, unescaped)
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    // An ellipsis would become three dots.
    .replaceAll("…", " ")
    .normalize("NFKC")
    // Only among Latin letters, since it is also how Chinese and Japanese end a sentence.
    .replace(/(?<=[a-z\d])。(?=[a-z]{2})/gi, ".");

/** What `lib.links` finds, less plain file names, and also the links that escapes would hide from it. */
export function linksIn(text: string): string[] {
  const links = new Set<string>();
  const rest = LINK_MARK.test(text) ? takeLinks(text, links) : text;
  const plain = decoded(rest);
  if (plain !== rest) takeLinks(plain.replace(/\.(?=\P{ASCII})/gu, " "), links);
  return [...links];
}

const LABELS = String.raw`[\w-]+(?:\.[\w-]+)+`;
const ADDRESS = new RegExp(String.raw`^[\w.+'-]+@${LABELS}$`);
const WEB_LINK = new RegExp(String.raw`^(https?://)?(${LABELS}(?::\d+)?)([/?#]\S*)?$`, "i");
const NAMED = /^(?:"([\p{L}\p{M}\p{N} .,'’()-]*)" *|([\p{L}\p{M}\p{N} .'’-]*))<([^<>]+)>$/u;
const LIST_ITEM = /(?:"[^"]*"|[^,;])+/g;
/** Far over any real address or link, so that no pattern here meets a long text. */
const MAX_LENGTH = 8192;

const isAddress = (text: string): boolean => text.length <= MAX_LENGTH && ADDRESS.test(text);

/** The items of `Ann <ann@example.com>, bob@example.com`, with the links in their names. Any other text stays whole. */
export function recipientsIn(text: string): string[] {
  if (!text.includes("@")) return [text];
  const items = (text.match(LIST_ITEM) ?? []).flatMap((written) => {
    const item = written.trim();
    const [, quoted, bare, address = ""] = NAMED.exec(item) ?? [];
    if (isAddress(address)) return [address, ...linksIn(quoted ?? bare ?? "")];
    const spaced = item.replace(/^mailto:/i, "").split(/ +/);
    return spaced.every(isAddress) ? spaced : item === "" ? [] : [item];
  });
  return items.some(isAddress) ? items : [text];
}

/** How a value is compared: `caseless`, which is in lower case, and then `exact`. */
export interface Spelling {
  caseless: string;
  exact: string;
}

/** A web link loses its scheme and final slash. Only an address and a host have no case, and a file name is no host. */
export function spellingOf(value: string): Spelling {
  if (isAddress(value)) return { caseless: value.toLowerCase(), exact: "" };
  const [, scheme, host, path = ""] = (value.length <= MAX_LENGTH && WEB_LINK.exec(value)) || [];
  const isHost = host !== undefined && (scheme !== undefined || (LINK_MARK.test(host) && !isFileName(host)));
  return isHost ? { caseless: host.toLowerCase(), exact: path.replace(/\/$/, "") } : { caseless: "", exact: value };
}
