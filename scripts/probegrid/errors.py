"""The one exception that users see."""


class UserError(Exception):
    """A fault that the user can mend. It is shown without a traceback.

    Its message names the file, the row or key, the cause and the fix.
    """
