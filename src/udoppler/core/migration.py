"""A card of format version 1, restated as one of version 2 that gives the same predictions."""

from typing import Any

from udoppler.core.recipe import RETIRED

Json = dict[str, Any]

READING = {"channel": 0, "sum_gates": True, "max_speed_m_s": 10.0}


def from_version_1(old: Json) -> Json:
    card, images = dict(old), list[Json]()
    absence_is_a_class = card.pop("absence_is_a_class", False)

    def restated(part: Json) -> Json:
        if "members" in part:
            return part | {"members": [restated(member) for member in part["members"]]}
        # Version 1 wrote what it had measured into the recipe.
        recipe = {key: value for key, value in part["recipe"].items() if key not in RETIRED}
        images.append(recipe["feature"])
        test = "lenient test" if absence_is_a_class else "test"
        return part | {
            "recipe": recipe,
            "image": len(images) - 1,
            "flips": recipe["flips"],
            "labelled_flips": recipe.get("labelled_flips", []),
            "presence": "learnt" if recipe["learn_presence"] else test,
        }

    blueprint, radar = restated(card["blueprint"]), card.pop("radar")
    framing = card.pop("framing") | {"centres_short_rows": False, "blanks_dropouts": False}
    return card | {
        "format_version": 2,
        "blueprint": blueprint,
        "front_end": {"reading": READING, "radar": radar, "sharp_filter": False, "framing": framing, "images": images},
        "row_pooling": "mean, never empty" if absence_is_a_class else "mean",
        "event_rule": {"hop_bursts": framing["window_bursts"] // 2},
    }
