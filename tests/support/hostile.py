"""Text that some output would act on, if it were written as it is."""

HOSTILE = (
    "<script>document.title = 'ran'</script>",
    "</script><!-- <img src=x onerror=\"document.title = 'ran'\">",
    "00:00:01,000 --> 00:00:02,000",
    "[bold]loud[/bold] :smile: [/]",
    "=1+1",
    '\'@SUM(A1);=2,"3"',
    "one\n\n2\n\nthree",
    r"{\an8}<i>up</i>\N &amp; {{ 7 * 7 }}",
)
