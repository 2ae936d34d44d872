"""Names that mean something to HTML, to matplotlib or to a terminal."""

SCRIPT = "<script>alert(1)</script>"
AWKWARD = ['"><img src=x>', "$\\bad{$", "_hidden", "需要 & {{7*7}}", "bell\x07\x1b[31m"]
