"""What a refusal tells the user to write instead, where that depends on what is being compiled."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Advice:
    """Each field is the sentence that follows one cause. A client replaces those for which it has better."""

    for_shared_variable: str = "Keep it in an attribute."
    for_new_attribute: str = "Keep {name} in a variable."
    for_writing_constant: str = "Take a .copy() of it."
    for_changing_collection: str = "Use an array."
    for_list_method: str = "Use np.zeros(n)."
    for_dict_key: str = "Use an array."
    for_text: str = "Keep numbers instead."
    for_large_array: str = "Work on one row at a time."
    for_printing: str = "Remove the call."
    for_foreign_draw: str = "Draw them from self.np_random."
    constant_size: str = "a constant"  # which completes "an array's size must be"
