// Reads what each statement does from PostgreSQL's parse tree.
//
// Every field of every node is visited. A node is known by its fields, since the tree names its type only where a field
// could hold several types.

import { isObject, type JsonObject, objectAt } from "../../../base/json/value.ts";
import type { ParsedSql, SqlStatement, SqlTable } from "../../../policy/parsed.ts";

const KINDS: [RegExp, SqlStatement["kind"]][] = [
  [/^SelectStmt/, "select"],
  [/^InsertStmt/, "insert"],
  [/^UpdateStmt/, "update"],
  [/^DeleteStmt/, "delete"],
  [/^MergeStmt/, "merge"],
  [/^ExplainStmt/, "explain"],
  [/^CopyStmt/, "copy"],
  [/^TransactionStmt/, "transaction"],
  [/^VariableShowStmt/, "show"],
  [/^VariableSetStmt/, "set"],
  [/^(Create|Alter|Drop|Grant|Rename|Truncate|Comment|Define|Index|View|Rule)/, "ddl"],
  [/^(CompositeType|ImportForeignSchema|ReassignOwned|SecLabel)/, "ddl"],
];
const CHANGES_ROWS = new Set(["insert", "update", "delete", "merge"]);
const RUNS_OTHER_CODE: Record<string, string> = { DoStmt: "DO", CallStmt: "CALL", ExecuteStmt: "EXECUTE" };

/** PostgreSQL's own. Any other operator is a function that someone added. */
const OPERATORS = new Set(
  `= <> < > <= >= + - * / % ^ |/ ||/ @ & | # ~ << >> || ~~ ~~* !~~ !~~* ~* !~ !~* ^@ -> ->> #> #>> #- @> <@ ? ?| ?& @? @@
  && &< &> -|- <-> <<= >>= !!`.split(/\s+/),
);
/** The columns of the built-in functions that give rows, such as `jsonb_each`. */
const FUNCTION_COLUMNS = ["key", "value", "ordinality"];

const listAt = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const namesIn = (list: unknown): string[] =>
  listAt(list).flatMap((item) => (objectAt(objectAt(item).String).sval as string | undefined) ?? []);
const dotted = (names: string[]): string =>
  (names.length === 2 && names[0] === "pg_catalog" ? names.slice(1) : names).join(".");
const tableOf = ({ schemaname, relname }: JsonObject): SqlTable => ({
  schema: (schemaname as string | undefined) ?? null,
  name: relname as string,
});
const distinct = <T>(items: T[]): T[] => [...new Map(items.map((item) => [JSON.stringify(item), item])).values()];

/** The names of the WITH queries that a part of a statement can see. */
type Scope = { names: Set<string>; outer: Scope } | undefined;
const isInScope = (scope: Scope, name: string): boolean =>
  scope !== undefined && (scope.names.has(name) || isInScope(scope.outer, name));

class Reader {
  readonly #statements: SqlStatement[] = [];
  readonly #unknown = new Set<string>();
  /** For each function in a FROM, by its alias, the columns that it is known to have. */
  readonly #functionRows = new Map<string, Set<string>>();
  readonly #qualifiedColumns: [statement: SqlStatement, row: string, column: string][] = [];

  read(tree: unknown): ParsedSql {
    for (const raw of listAt(tree)) {
      for (const [type, node] of Object.entries(objectAt(objectAt(raw).stmt))) this.#statement(type, node, undefined);
    }
    // `x.name` calls `name(x)` when `x` has no such column, and the row of a function can be of any type.
    for (const [statement, row, column] of this.#qualifiedColumns) {
      if (this.#functionRows.get(row)?.has(column) === false) statement.functions.push(column);
    }
    const statements = this.#statements.map(({ reads, writes, functions, ...rest }) => ({
      ...rest,
      reads: distinct(reads),
      writes: distinct(writes),
      functions: distinct(functions),
    }));
    return { statements, unknown: [...this.#unknown] };
  }

  #statement(type: string, value: unknown, scope: Scope): void {
    const node = objectAt(value);
    const kind = KINDS.find(([pattern]) => pattern.test(type))?.[1] ?? "other";
    const where = node.whereClause !== undefined;
    const statement: SqlStatement = { kind, where, locks: type === "LockStmt", reads: [], writes: [], functions: [] };
    this.#statements.push(statement);
    if (RUNS_OTHER_CODE[type]) this.#unknown.add(`what ${RUNS_OTHER_CODE[type]} runs is known only at run time`);

    if (type === "DropStmt" && /TABLE|VIEW/.test(String(node.removeType))) {
      for (const names of listAt(node.objects).map((each) => namesIn(objectAt(objectAt(each).List).items))) {
        statement.writes.push({ schema: names.at(-2) ?? null, name: names.at(-1) ?? "" });
      }
    }
    // What is written is a table, even if a WITH query has its name.
    const { relation, ...rest } = node;
    const writes = isObject(relation) && (CHANGES_ROWS.has(kind) || node.is_from === true);
    if (writes) statement.writes.push(tableOf(relation));
    this.#visit(writes ? rest : node, statement, scope, kind === "ddl");
  }

  /** `defines` is set where a table is the subject of DDL, and not read by a query. */
  #visit(value: unknown, statement: SqlStatement, outer: Scope, defines: boolean): void {
    if (Array.isArray(value)) for (const item of value) this.#visit(item, statement, outer, defines);
    if (!isObject(value)) return;
    const scope = value.withClause ? this.#with(objectAt(value.withClause), statement, outer) : outer;
    if (typeof value.relname === "string") {
      const table = tableOf(value);
      if (defines) statement.writes.push(table);
      else if (table.schema !== null || !isInScope(scope, table.name)) statement.reads.push(table);
    }
    for (const [field, child] of Object.entries(value)) {
      this.#calls(field, child, statement);
      if (field === "withClause") continue;
      if (field === "lockingClause") statement.locks = true;
      else if (field === "intoClause") {
        statement.kind = "ddl";
        this.#visit(child, statement, scope, true);
      } else if (field === "SelectStmt") this.#visit(child, statement, scope, false);
      else if (/^[A-Z]\w+Stmt$/.test(field)) this.#statement(field, child, scope);
      else this.#visit(child, statement, scope, defines);
    }
  }

  /** Without RECURSIVE, a WITH query sees only those before it, so its own name there means a table. */
  #with({ ctes, recursive }: JsonObject, statement: SqlStatement, outer: Scope): Scope {
    const queries = listAt(ctes).map((each) => objectAt(objectAt(each).CommonTableExpr));
    const scope = { names: new Set(recursive ? queries.map(({ ctename }) => String(ctename)) : []), outer };
    for (const query of queries) {
      this.#visit(query, statement, scope, false);
      scope.names.add(String(query.ctename));
    }
    return scope;
  }

  /** Notes each way in which a field can call a function. */
  #calls(field: string, child: unknown, statement: SqlStatement): void {
    const node = objectAt(child);
    const { functions } = statement;
    if (field === "funcname") functions.push(dotted(namesIn(child)));
    if (field === "RangeTableSample") functions.push(dotted(namesIn(node.method)));
    // `(value).name` is `name(value)`, unless the value has such a field.
    if (field === "A_Indirection") for (const name of namesIn(node.indirection)) functions.push(name);
    if (field === "RangeFunction") this.#functionRow(node);
    if (field === "ColumnRef") {
      const [row, column] = namesIn(node.fields).slice(-2);
      if (row && column) this.#qualifiedColumns.push([statement, row, column]);
    }
    const isOperator = field === "A_Expr" && !String(node.kind).includes("BETWEEN");
    const operator = dotted(namesIn(isOperator ? node.name : (field === "operName" || field === "useOp") && child));
    if (operator && !OPERATORS.has(operator)) functions.push(operator);
  }

  #functionRow({ alias, functions, coldeflist }: JsonObject): void {
    const { aliasname, colnames } = objectAt(alias);
    const [call] = listAt(objectAt(objectAt(listAt(functions)[0]).List).items);
    const row = (aliasname as string | undefined) ?? namesIn(objectAt(objectAt(call).FuncCall).funcname).at(-1);
    if (row === undefined) {
      this.#unknown.add("an expression in FROM has no alias");
      return;
    }
    const defined = listAt(coldeflist).map((each) => String(objectAt(objectAt(each).ColumnDef).colname));
    const named = [...namesIn(colnames), ...defined];
    const columns = [...named, ...FUNCTION_COLUMNS];
    // An alias may be used twice, and then only what both have is sure to be a column.
    const earlier = this.#functionRows.get(row);
    this.#functionRows.set(row, new Set(columns.filter((column) => earlier?.has(column) ?? true)));
  }
}

/** A statement inside another, such as a DELETE in a WITH or after EXPLAIN, is listed too. A subquery is not. */
export const readStatements = (tree: unknown): ParsedSql => new Reader().read(tree);
