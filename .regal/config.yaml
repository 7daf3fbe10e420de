rules:
  idiomatic:
    # Every pack is `package countersign`, whatever its folder is called.
    directory-package-mismatch:
      level: ignore
  imports:
    # Regal does not read data files. Each pack's tests exercise its own.
    unresolved-import:
      ignore:
        files: ["**/examples/**", "**/starter/**"]
    unresolved-reference:
      ignore:
        files: ["**/examples/**", "**/starter/**"]
  performance:
    # Helpers in a test file set up its input, from fixtures beside them.
    with-outside-test-context:
      ignore:
        files: ["*_test.rego"]
  style:
    external-reference:
      ignore:
        files: ["*_test.rego"]
