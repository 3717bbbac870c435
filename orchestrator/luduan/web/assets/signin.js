show(masthead(), h("main",
  h("h1", "Sign in"),
  location.search && warning("That is not the server's token."),
  note("The server made a token when it first started. It is in the file ", code("server/token"), " under LUDUAN_HOME."),
  h("form.controls", { action: "/" },
    h("input.token", { type: "password", name: "token", "aria-label": "Token", placeholder: "Token", required: true, autofocus: true }),
    h("button.primary", "Sign in"))));
