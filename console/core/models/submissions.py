"""The forms that have been sent, so that none acts twice."""

from datetime import timedelta

from django.db import models
from django.utils import timezone


class Submission(models.Model):
    #: Longer than a session, whose end also ends its forms.
    KEPT_FOR = timedelta(days=30)
    #: Enough for a double click or a reload. An answer can hold a secret, which must not come back much later.
    ANSWER_KEPT_FOR = timedelta(minutes=1)

    digest = models.CharField(primary_key=True, max_length=64)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    finished_at = models.DateTimeField(null=True)
    #: Where the answer led, if it was a redirect.
    location = models.TextField(blank=True)
    #: Encrypted with a key that is made from the form, and that only the browser can therefore bring.
    answer = models.BinaryField(null=True)

    def __str__(self) -> str:
        return self.digest

    @property
    def has_answer(self) -> bool:
        return bool(self.answer and self.finished_at and timezone.now() - self.finished_at < self.ANSWER_KEPT_FOR)
