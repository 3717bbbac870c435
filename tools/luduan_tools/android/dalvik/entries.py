"""Where Android enters an app: its components, its layouts, and what the manifest names."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from luduan_tools.android import binary_xml
from luduan_tools.android.apk import Apk
from luduan_tools.android.dalvik import platform
from luduan_tools.android.dalvik.machine import Machine
from luduan_tools.android.dalvik.program import Class, Method
from luduan_tools.android.dalvik.tasks import Task
from luduan_tools.android.dalvik.values import Unknown
from luduan_tools.android.damage import DAMAGE, cause_of
from luduan_tools.android.dex.file import descriptor_of, dotted
from luduan_tools.android.manifest import Attribute

_COMPONENTS = ("Application", "Activity", "Service", "Receiver", "Provider", "Instrumentation")
_NO_CODE = ("assets/", "res/drawable", "res/anim", "res/color", "res/interpolator", "res/mipmap")
_LEAD_STEPS = 30_000


def explore(m: Machine) -> None:
    application, launcher, others = _declared(m, m.apk) if m.apk else _inferred(m)
    m.declared.update(others)
    handlers: set[str] = set()
    for name, is_handler in _named_in_resources(m, m.apk) if m.apk else ():
        if is_handler:
            handlers.add(name)
        elif (cls := m.program.classes.get(descriptor_of(name))) and cls.own:
            others.append(cls)
    for name in m.apk.names if m.apk else ():
        if runtime := platform.RUNTIMES.get(name.rpartition("/")[2]):
            m.gaps[f"the app's logic is in {runtime} code, which Luduan does not evaluate"] = None
    mains = [] if m.apk else [method for cls in m.program.own if (method := _main(cls))]
    if not (application or launcher or others or mains):
        m.gaps["no entry point of the app's own code was found, so every value is only a lead"] = (
            None
        )
    for cls in dict.fromkeys(filter(None, (application, launcher, *others))):
        task = Task(
            cls, None, partial(m.calls.create, cls, handlers), repeats=cls is not application
        )
        if cls in (application, launcher):
            m.agenda.start(task)
        else:
            m.agenda.later(task)
    for method in mains:
        m.agenda.later(_call(m, method))
    m.agenda.finish()
    m.gaps.update(dict.fromkeys(m.agenda.crashed.values()))
    _collect_leads(m)


def _declared(m: Machine, apk: Apk) -> tuple[Class | None, Class | None, list[Class]]:
    try:
        manifest = apk.manifest
        switches = any(b"setComponentEnabledSetting" in d.data for _, d in m.program.code.files)
        off = () if switches else manifest.disabled()
        names = [name for name in manifest.entry_classes() if name not in off]
        application = manifest.class_name(manifest.application)
        launcher = next((one.target or one.name for one in manifest.launchers()), None)
        # Libraries such as androidx.startup create the classes that meta-data names.
        mentioned = [
            value
            for element in manifest.application.descendants()
            if element.tag == "meta-data"
            for value in element.attributes.values()
            if isinstance(value, str) and descriptor_of(value) in m.program.classes
        ]
    except DAMAGE as error:
        m.gaps[f"the manifest's components could not be read: {cause_of(error)}"] = None
        return _inferred(m)
    own: dict[str | None, Class] = {}
    for name in names + mentioned:
        if cls := m.program.classes.get(descriptor_of(name)):
            own |= {name: cls} if cls.own else {}
        elif m.program.code.ownership.owns(descriptor_of(name)):
            m.gaps[f"the code of {name} is not in this file: it is packed, or loaded later"] = None
    m.application_class = own.get(application)
    return m.application_class, own.get(launcher), list(own.values())


def _inferred(m: Machine) -> tuple[Class | None, None, list[Class]]:
    """Without a manifest, any subclass of a component may be one."""
    found: dict[Class, str] = {}
    for cls in m.program.own:
        bases = [
            dotted(name) for name in m.program.lineage(cls.name) if name.startswith("Landroid")
        ]
        kinds = [kind for kind in _COMPONENTS for base in bases if base.endswith(kind)]
        if kinds and cls.concrete:
            found[cls] = kinds[0]
    applications = [cls for cls, kind in found.items() if kind == "Application"]
    return applications[0] if len(applications) == 1 else None, None, list(found)


def _main(cls: Class) -> Method | None:
    method = cls.methods.get(("main", "([Ljava/lang/String;)V"))
    return method if method and method.static and method.code_at else None


def _named_in_resources(m: Machine, apk: Apk) -> Iterator[tuple[str, bool]]:
    """The click handlers, views and fragments of layouts, each with whether it is a handler."""
    for name in apk.names:
        if name.endswith(".xml") and "/" in name and not name.startswith(_NO_CODE):
            with suppress(*DAMAGE):  # Android cannot show such a layout either
                for element in binary_xml.parse(apk.read(name))[0].descendants():
                    m.fuel -= 50
                    if isinstance(handler := element.attributes.get(Attribute.ON_CLICK), str):
                        yield handler, True
                    named = element.attributes.get(Attribute.NAME) or element.attributes.get(
                        "class"
                    )
                    yield (named if isinstance(named, str) else element.tag), False


def _call(m: Machine, method: Method) -> Task:
    count = len(method.parameters) + (not method.static)
    given = [Unknown(f"an argument of {method.symbol}")] * count

    def action() -> None:
        m.fields.statics(method.owner)
        if method.name != "<clinit>":
            m.run(method, given)

    return Task(method, method, action)


def _collect_leads(m: Machine) -> None:
    """Run, each on its own, the methods with sinks that nothing was seen to reach."""
    m.sightings.leads_only, m.may_load = True, False
    unfinished, gaps = dict(m.unfinished), dict(m.gaps)
    floor = max(0, m.fuel - m.budget // 8)
    for method in sorted(m.reach.with_sinks, key=m.reach.with_sinks.__getitem__, reverse=True):
        if method not in m.ran and m.fuel > floor:
            m.agenda.perhaps(partial(m.agenda.perform, _call(m, method), _LEAD_STEPS), keep=False)
    m.unfinished, m.gaps = unfinished, gaps
