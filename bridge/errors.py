"""The errors that v2xlab raises on purpose. Each message names the cause and the remedy."""


class V2xlabError(Exception):
    """Base class; the command line prints these without a traceback."""


class ConfigError(V2xlabError, ValueError):
    """Bad input from the user: a name, setting, file or action. The command line exits with status 2."""


class SimulatorError(V2xlabError, RuntimeError):
    """A simulator could not be built or started, died or stopped answering."""


def no_episode() -> ConfigError:
    return ConfigError("No episode is running: call reset() before step().")


def no_metrics() -> ConfigError:
    return ConfigError("Metrics exist once an episode has ended: step until env.done.")
