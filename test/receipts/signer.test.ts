import { generateKeyPairSync } from "node:crypto";
import Module from "node:module";
import { expect, test, vi } from "vitest";
import { Signer } from "../../src/receipts/signer.ts";

test("where libsodium does not load, the signatures are the same", async () => {
  const signing_key = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  const usual = await Signer.open({ signing_key, data_dir: "" });
  const loading = vi.spyOn(Module.prototype, "require").mockImplementation(() => {
    throw new Error("version `GLIBC_2.33' not found");
  });
  const other = await Signer.open({ signing_key, data_dir: "" }).finally(() => loading.mockRestore());
  expect(other.usesSodium).toBe(false);
  expect(other.sign("receipt", { tool: "café" })).toBe(usual.sign("receipt", { tool: "café" }));
});
